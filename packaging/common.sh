# Sourced by the scripts that build a package for Linux: reads their options and lays out what both hold.
#
# Leaves $output (where the package goes), $version, $library (the one that the binary carries),
# and a temporary folder $work with the trees usr/ and licenses/.

. "$(dirname "$0")/options.sh"

if [ -z "$binary" ]; then
    target=${CARGO_TARGET_DIR:-$checkout/target}
    cargo build --locked --release --manifest-path "$checkout/cli/Cargo.toml" --target-dir "$target"
    binary=$target/release/clstep
fi

clstep=$work/usr/bin/clstep
share=$work/usr/share
install -D -m 755 "$binary" "$clstep"
version=$("$clstep" --version)
version=${version#clstep }
attachment=$("$clstep" env)
library=$(eval "$attachment" && echo "$OCL_ICD_FILENAMES")

"$clstep" man --output "$share/man/man1"
mkdir -p "$share/bash-completion/completions" "$share/zsh/site-functions" "$share/fish/vendor_completions.d"
"$clstep" completions bash >"$share/bash-completion/completions/clstep"
"$clstep" completions zsh >"$share/zsh/site-functions/_clstep"
"$clstep" completions fish >"$share/fish/vendor_completions.d/clstep.fish"

install -D -m 644 -t "$work/licenses" "$checkout/LICENSE-APACHE" "$checkout/LICENSE-MIT"
python3 "$packaging/notices.py" "$checkout/Cargo.toml" >"$work/licenses/THIRD-PARTY"
