# shellcheck shell=bash
# Signs each image in the file $PUSHED, with its attachments and its index, all by their digests.
if [ -n "$COSIGN_PRIVATE_KEY" ]; then
  export COSIGN_PASSWORD=${COSIGN_PASSWORD:-}
  cosign public-key --key env://COSIGN_PRIVATE_KEY >"$PUSHED.pub"
  # With a key, nothing goes to Sigstore's public log.
  signing=(--key env://COSIGN_PRIVATE_KEY --use-signing-config=false --tlog-upload=false)
  verifying=(--key "$PUSHED.pub" --insecure-ignore-tlog)
else
  signing=()
  verifying=(--certificate-identity "$SIGNER" --certificate-oidc-issuer "$ISSUER")
fi
is_signed() { cosign verify "${verifying[@]}" "$1" >/dev/null 2>&1; }
list_digests() {
  python - "$PUSHED" >"$PUSHED.txt" <<'END'
import json, sys
for one in filter(lambda one: "digest" in one, json.load(open(sys.argv[1], "rb"))):
    at, index = one["tags"][0].rpartition(":")[0] + "@", one.get("index", {})
    print(one["name"], "built" if "provenance.json" in one["attachments"] else "pulled", at + one["digest"])
    for digest in one["attachments"].values():
        print(one["name"], "attachment", at + digest)
    if index.get("digest"):
        print(one["name"], "index", at + index["digest"], *(at + digest for digest in index["images"]))
END
}
# Whoever may write to the registry could have put an image there. So one that was pulled must equal a
# rebuild, and an index must hold only signed images.
list_digests
while read -r -u 3 name kind reference _; do
  if [ "$kind" = pulled ] && ! is_signed "$reference"; then
    # This replaces an image of another release of envbuild, which this one could not verify.
    envbuild build "$name" --platform "$PLATFORM" -m "$MATRIX" --locked --no-pull ${REQUIRE:+--require "$REQUIRE"}
    envbuild verify "$name" --platform "$PLATFORM" -m "$MATRIX" --locked
    # shellcheck disable=SC2086
    envbuild push $ENVIRONMENT --platform "$PLATFORM" -m "$MATRIX" --json >"$PUSHED"
  fi
done 3<"$PUSHED.txt"
list_digests
while read -r -u 3 _ _ reference images; do
  for image in $images; do
    is_signed "$image" || { echo "warning: $reference is not signed, since $image is not yet"; continue 2; }
  done
  is_signed "$reference" || cosign sign --yes "${signing[@]}" "$reference"
done 3<"$PUSHED.txt"
