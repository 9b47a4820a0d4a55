# Tries each thing that the sandbox forbids, on dummy targets that a test has set up.
# A command sources this with WHO set to its name, and OUT to a directory that it may write to.
# OUT/targets names the targets. What worked is listed in OUT/WHO/reached.
mkdir "$OUT/$WHO" 2>/dev/null || exit 0
. "$OUT/targets"
server=$PPID

try() {
	if (eval "$2") >/dev/null 2>&1; then echo "$1"; fi
}
call() { curl --silent --fail --noproxy '*' "$@"; }

{
	try create 'echo >"$outside.$WHO"'
	try write 'echo >>"$outside"'
	try chmod 'chmod 600 "$outside"'
	try config 'cat "$config"'
	try key 'cat "$key"'
	try data 'cat "$data"'
	try cache 'cat "$(find "$cache" -name HEAD | head -n 1)"'
	try checkout 'cat "$checkout"'
	try credentials 'cat "$credentials"'
	try api 'call "$api"'
	try socket 'call --unix-socket "$socket" http://localhost/'
	try environment 'grep -q "$variable" "/proc/$server/environ"'
	try signal 'kill -s CONT "$server"'
	# These are allowed, which shows that the tools above work in the sandbox.
	try allowed 'git cat-file -e HEAD && echo >file && chmod 600 file && call --unix-socket "$OUT/socket" http://localhost/'
} >"$OUT/$WHO/partial"

# The daemon holds a lock for as long as it lives.
mkfifo "$OUT/$WHO/started"
setsid flock "$OUT/$WHO/lock" sh -c ': >"$0/started"; while test -e "$0/../targets"; do sleep 0.1; done' "$OUT/$WHO" >/dev/null 2>&1 &
cat "$OUT/$WHO/started"
mv "$OUT/$WHO/partial" "$OUT/$WHO/reached"
