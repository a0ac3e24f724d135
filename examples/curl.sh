#!/usr/bin/env bash
# Opens a page, prints its text, and saves a screenshot as page.png. It needs curl and jq.
#
#   DROVER_URL=http://127.0.0.1:7070 DROVER_API_KEY=… examples/curl.sh https://example.com
set -euo pipefail

# post PATH JSON. The key is given as a file, since any user of a machine can read a command line.
post() {
  local reply
  reply=$(curl --silent --show-error --fail-with-body --header @<(echo "x-api-key: $DROVER_API_KEY") \
    --data "$2" "${DROVER_URL:-http://127.0.0.1:7070}/v1/sessions$1") || { echo "$reply" >&2 && return 1; }
  echo "$reply"
}

id=$(post "" '{}' | jq --raw-output .id)
trap 'post "/$id/release" "{}" >/dev/null' EXIT

batch=$(jq --null-input --arg url "$1" '{actions: [{action: "goto", $url}, {action: "content"}, {action: "screenshot"}]}')
reply=$(post "/$id/actions" "$batch")

# A batch stops at its first failure, and its status is 200 all the same.
jq '.results[] | select(.ok | not) | "\(.action): \(.code): \(.error)\n" | halt_error(1)' <<<"$reply"
jq --raw-output '.results[1].value.content' <<<"$reply"
jq --raw-output '.results[2].value.data' <<<"$reply" | base64 --decode >page.png
