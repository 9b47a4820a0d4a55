# This is a container's first process. It runs the command in $1.
#
# The first line of standard input sets the command's variables, which keeps them off every
# command line. The end of that input means that the server has gone, or wants the container gone.
# Standard error says how far the script got. When it exits, the kernel ends all that is left.
exec 3<&0 </dev/null
sq_newline='
'
IFS= read -r sq_variables <&3 || exit 1
(trap '' HUP INT TERM; read -r _; kill -s KILL 0) <&3 &
exec 3<&-

echo 'sq: started' >&2
(eval "$sq_variables"; exec /bin/sh -c -- "$1") 2>&1
sq_status=$?

# The first file is that of cgroups v2, and the second that of v1.
for sq_file in /sys/fs/cgroup/memory.events /sys/fs/cgroup/memory/memory.oom_control; do
	test -r $sq_file && while read -r sq_event sq_count; do
		test "$sq_event" = oom_kill && test "$sq_count" != 0 && echo 'sq: out of memory' >&2
	done <$sq_file
done
echo 'sq: ended' >&2
exit $sq_status
