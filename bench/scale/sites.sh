# shellcheck shell=bash
# The real sites that the matrix visits. Source it after scripts/needs.sh.

NPM_SITES=(swagger-ui-dist@5.36.1 todomvc@0.1.1)

need_sites() {
  [[ -e /usr/share/doc/python3/html/index.html ]] || packages+=(python3-doc)
  for site in "${NPM_SITES[@]}"; do
    [[ -e $TOOLS/sites/${site%@*}/package.json ]] && continue
    need_node
    need_step install_sites "the files of ${NPM_SITES[*]}, from npm, in target/tools"
    return
  done
}

# Only their files are served, so they are unpacked without their dependencies.
install_sites() {
  for site in "${NPM_SITES[@]}"; do
    local folder=$TOOLS/sites/${site%@*}
    mkdir -p "$folder"
    (cd "$folder" && tar --extract --file "$(npm pack --silent "$site")" --strip-components 1 && rm ./*.tgz)
  done
}
