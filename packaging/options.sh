# Sourced by the scripts that build a package: reads their options.
#
# Leaves $binary (empty if it is to be built), $output (where the package goes), and a temporary folder $work.

packaging=$(cd "$(dirname "$0")" && pwd)
checkout=$(dirname "$packaging")

usage() {
    echo "usage: $0 [-b BINARY] [-o FOLDER]" >&2
    exit 2
}

binary=
output=$checkout/target/packages
while getopts b:o: option; do
    case $option in
        b) binary=$OPTARG ;;
        o) output=$OPTARG ;;
        *) usage ;;
    esac
done
[ "$OPTIND" -gt $# ] || usage

umask 022
mkdir -p "$output"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
