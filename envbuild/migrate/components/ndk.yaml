lacks:
  r20b..r22: libncurses5, which the compiler of an old NDK needs
versions:
  - when: r20b..r22
    inputs:
      archive: {url: "https://dl.google.com/android/repository/android-ndk-{version}-linux-x86_64.zip"}
  - when: r20b
    inputs:
      archive:
        url: https://dl.google.com/android/repository/android-ndk-r20b-linux-x86_64.zip
        sha256: 8381c440fe61fcbb01e209211ac01b519cd6adf51ab1c2281d5daad6ca4c8c8c
        size: 859780564
