from envbuild.engine.host.android import Android, find_android
from tests.support.adb import adb_server


def test_phones_are_found_through_the_server_and_on_usb(tmp_path, monkeypatch):
    for name, number, kind in (("1-1", 7, "ff 42 01"), ("1-2", 8, "03 01 01")):
        interface = tmp_path / name / "interface"
        interface.mkdir(parents=True)
        (tmp_path / name / "busnum").write_text("1\n")
        (tmp_path / name / "devnum").write_text(f"{number}\n")
        for part, value in zip(("Class", "SubClass", "Protocol"), kind.split(), strict=True):
            (interface / f"bInterface{part}").write_text(value + "\n")
    with adb_server("R58\tdevice\nX1\tunauthorized\n") as port:
        monkeypatch.setenv("ANDROID_ADB_SERVER_PORT", str(port))
        found = find_android(tmp_path)
    assert found == Android(port, {"R58": "device", "X1": "unauthorized"}, ("/dev/bus/usb/001/007",))
