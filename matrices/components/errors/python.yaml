errors:
  - match: 'Descriptors cannot (?:not )?be created directly'
    cause: protobuf 4 or later is installed, under code that was generated for protobuf 3.
    fix: "Set `as_of:` to a day near the package's release, or add `pip: [protobuf<3.21]`."
    example: "TypeError: Descriptors cannot not be created directly."
  - match:
      - 'numpy\.(?:dtype|ndarray|ufunc) size changed, may indicate binary incompatibility'
      - 'compiled using NumPy 1\.x cannot be run'
      - '_ARRAY_API not found|module compiled against API version'
    cause: An extension was compiled for another NumPy than the one installed.
    fix: "Set `as_of:` to a day near the package's release. For a package from before 2024, `pip: [numpy<2]` may do."
    example: "ValueError: numpy.dtype size changed, may indicate binary incompatibility."
  - match:
      - "module 'numpy' has no attribute '(?P<name>float|int|bool|object|str|complex|typeDict|asscalar)'"
      - '`np\.(?P<name>\w+)` was removed in the NumPy'
    cause: The code uses numpy.{name}, which newer NumPy releases have removed.
    fix: "Set `as_of:` to a day when the code worked, or cap NumPy under `pip:`."
    example: "AttributeError: module 'numpy' has no attribute 'float'."
  - match: "No module named '(?P<name>distutils|imp|pkg_resources)[.']"
    cause: The code needs {name}, which current Python or setuptools releases no longer have.
    fix: "Use `python: 3.11` or older, with `pip: [setuptools<80]`."
    example: "ModuleNotFoundError: No module named 'distutils'"
  - match: "No module named '(?P<name>[\\w.]{1,100})'"
    cause: The Python module {name} is not installed in this environment.
    fix: Add the package that has it under `pip:`. If it is your own, run from the folder that holds it.
    example: "ModuleNotFoundError: No module named 'cv2'"
    fallback: true
  - match:
      - "command '(?:[\\w/.-]*[/-])?(?:gcc|g\\+\\+|cc|c\\+\\+)' failed: No such file"
      - "unable to execute '(?:[\\w/.-]*[/-])?(?:gcc|g\\+\\+|cc)'"
    cause: A package has to be compiled, and there is no compiler.
    fix: "Add `apt: [build-essential]`, or choose a version of it that has a wheel for this Python."
    example: "error: command 'gcc' failed: No such file or directory"
  - match: 'fatal error: .?(?P<header>[\w./+-]{1,100}\.h(?:pp)?)(?:: No such file|. file not found)'
    cause: The compiler cannot find the header {header}.
    fix: Add the -dev package that has it under `apt:` (`apt-file search {header}` names it).
    example: "x.c:1:10: fatal error: zlib.h: No such file or directory"
  - match: 'is not a supported wheel on this platform'
    cause: The wheel is for another Python version or processor.
    fix: Set `python` under `components:` to the version in the wheel's name (cp37 is 3.7).
    example: "ERROR: x-1.0-cp37-cp37m-linux_x86_64.whl is not a supported wheel on this platform."
