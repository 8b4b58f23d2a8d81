package doctor

import (
	"net"
	"slices"
	"strings"
)

// severity is what a finding means for a server.
type severity int

const (
	// warning weakens a promise, or could not be checked.
	warning severity = iota
	// problem makes calls fail openly, and may pass. A server starts.
	problem
	// refusal keeps a server from starting. One that is running logs it and goes on.
	refusal
	// danger is a refusal that would break a promise in silence. If a running server finds it on a primary, it refuses
	// new state.
	danger
)

// Finding is something to change.
type Finding struct {
	What string `json:"what"`
	Fix  string `json:"fix"`
	// Accept names the flag that lets a server start all the same, if there is one.
	Accept string `json:"accept,omitempty"`
}

// Error makes a Finding the refusal that a server prints: what could be lost, how to mend it, and how to accept it.
func (f Finding) Error() string {
	if f.Accept == "" {
		return f.What + "\n" + f.Fix
	}
	return f.What + "\n" + f.Fix + "\n" + f.Accept
}

// finding is a Finding that may be true of several nodes. NODES in What stands for their addresses.
type finding struct {
	Finding
	severity severity
	// configSet, if set, are the settings that mend it. They make the Fix.
	configSet string

	// outage marks a node that is down or short of replicas, of which a server learns in other ways too.
	outage bool

	nodes     []string
	onPrimary bool
}

func (f finding) spelledOut() Finding {
	spelled := f.Finding
	spelled.What = strings.ReplaceAll(f.What, "NODES", strings.Join(f.nodes, ", "))
	if f.configSet != "" {
		var commands []string
		for _, address := range f.nodes {
			commands = append(commands, "redis-cli "+cliAddress(address)+" CONFIG SET "+f.configSet)
		}
		spelled.Fix = "Mend it with this, and put the same settings in redis.conf: " + strings.Join(commands, " && ")
	}
	return spelled
}

func cliAddress(address string) string {
	if host, port, err := net.SplitHostPort(address); err == nil {
		return "-h " + host + " -p " + port
	}
	return "-s " + address
}

// findings are in the order in which the checks made them.
type findings []finding

// add notes a finding about a node, once however many nodes share it.
func (fs *findings) add(m member, f finding) {
	i := slices.IndexFunc(*fs, func(other finding) bool { return other.Finding == f.Finding && other.severity == f.severity })
	if i < 0 {
		i, *fs = len(*fs), append(*fs, f)
	}
	known := &(*fs)[i]
	known.nodes, known.onPrimary = append(known.nodes, m.address), known.onPrimary || m.servesCalls
}

// between gives the findings whose severity is in a range.
func (fs findings) between(least, most severity) []Finding {
	found := []Finding{}
	for _, f := range fs {
		if f.severity >= least && f.severity <= most {
			found = append(found, f.spelledOut())
		}
	}
	return found
}
