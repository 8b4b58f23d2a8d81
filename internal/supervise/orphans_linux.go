package supervise

import "golang.org/x/sys/unix"

// adoptOrphans makes this process the parent of what the command leaves behind. In a container whose first process
// collects no children, those processes would stay in the group as zombies for ever.
func adoptOrphans() {
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) // If it is refused, init is left to collect them.
}
