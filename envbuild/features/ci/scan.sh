# shellcheck shell=bash disable=SC2154
if ! grype=$(command -v grype); then
  grype=$(mktemp -d)/grype
  curl -fsSL --retry 3 -o "$grype.tar.gz" \
    "https://github.com/anchore/grype/releases/download/v0.110.0/grype_0.110.0_linux_${PLATFORM#*/}.tar.gz"
  case "$PLATFORM" in
    linux/amd64) sum=aaa98d27d2d7efd9317c6a1ad6d9b15f3e65bab320e7d03bde41e251387bb71c ;;
    linux/arm64) sum=804041ee69f119022e3e866741a558eae6f2df372a5dc1a5376d456d16f8c931 ;;
  esac
  echo "$sum  $grype.tar.gz" | sha256sum --check
  tar -xzf "$grype.tar.gz" -C "${grype%/*}" grype
fi
for name in $ENVIRONMENT; do
  envbuild sbom "$name" --platform "$PLATFORM" -m "$MATRIX" --locked >"$results/$name.cdx.json"
  "$grype" "sbom:$results/$name.cdx.json" --only-fixed --fail-on "$ENVBUILD_SCAN"
done
