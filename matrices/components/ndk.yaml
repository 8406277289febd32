title: Android NDK
summary: Google's compilers and libraries for Android.
order: 40
default: r20b
redistributable: false
# The NDK's clang is linked to it.
apt: [libtinfo5]
build_apt: [unzip]
compile: ndk-unpack.sh
env: {ANDROID_NDK: /opt/android-ndk}
# It holds x86-64 libraries for Android, which no Linux loader can resolve. `cross-compile` runs its clang.
optional_libraries: [/opt/android-ndk/*]
# Revision 20.1 is release r20b.
reports: >-
  awk -F '[ .]' '/^Pkg.Revision/ { print "r" $4 ($5 ? sprintf("%c", 97 + $5) : "") }'
  "$ANDROID_NDK/source.properties"
versions:
  - when: r20b..r22
    inputs:
      archive: {url: "https://dl.google.com/android/repository/android-ndk-{version}-linux-x86_64.zip"}
  - when: r23..
    inputs:
      archive: {url: "https://dl.google.com/android/repository/android-ndk-{version}-linux.zip"}
  - when: r20b
    inputs:
      archive:
        url: https://dl.google.com/android/repository/android-ndk-r20b-linux-x86_64.zip
        sha256: 8381c440fe61fcbb01e209211ac01b519cd6adf51ab1c2281d5daad6ca4c8c8c
        size: 859780564
