errors:
  - match: 'no devices/emulators found'
    cause: No phone is attached, or USB debugging is off.
    fix: >-
      Plug the phone in with a data cable and turn on USB debugging in its developer options, then start the
      container again. `envbuild doctor ENV` shows what the host sees.
    example: "adb: no devices/emulators found"
  - match: device unauthorized
    cause: The phone has not accepted this adb's key.
    fix: Unlock the phone and allow USB debugging in the prompt.
    example: "adb: device unauthorized."
  - match: more than one device/emulator
    cause: Several phones are attached.
    fix: Choose one from `adb devices` with `-e ANDROID_SERIAL=...`.
    example: "adb: more than one device/emulator"
  - match: 'insufficient permissions for device|no permissions \(.{0,80}(?:udev|plugdev)'
    cause: Your user may not open the phone's USB device.
    fix: Install the host's udev rules for Android (android-sdk-platform-tools-common), and join the group plugdev.
    example: "adb: insufficient permissions for device"
  - match: 'invalid value .(?:c|gnu)\+\+17. in'
    cause: The compiler is too old for C++17.
    fix: For Android, use NDK r20b or later.
    example: "error: invalid value 'c++17' in '-std=c++17'"
