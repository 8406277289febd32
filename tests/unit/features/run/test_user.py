from hypothesis import example, given
from hypothesis import strategies as st

from envbuild.features.run.user import User, account_files, safe_name


@given(st.text(), st.integers(1, 2**31), st.sampled_from([0, 20, 5000]))
@example("x", 1, 0)
@example("0", 1, 0)
def test_any_login_name_makes_one_account(name, uid, gid):
    user = User(safe_name(name), uid, gid, (20, 44))
    files = account_files(
        user, "root:x:0:0::/root:/bin/sh\nuser:x:9:9::/:/bin/sh", "root:x:0:\ndialout:x:20:"
    )
    accounts = [row.split(":") for row in files["passwd"].splitlines()]
    assert {len(row) for row in accounts} == {7}
    assert [row[5] for row in accounts if row[0] == user.name or row[2] == str(uid)] == [user.home]
    assert accounts[0][0] == "root"
    assert sorted(int(row.split(":")[2]) for row in files["group"].splitlines()) == sorted({0, 20, 44, gid})
