package doctor

import (
	"cmp"

	"github.com/tenure-dev/tenure/internal/engine"
)

// Settings are the operator's choices by which a deployment is judged.
type Settings struct {
	engine.Policy
	AllowEviction bool
	// Recipe names one of the recipes that have this Redis as their own, so that a remedy can name their flags.
	Recipe string
}

// flag spells --acks or --min-replicas for this Redis.
func (s Settings) flag(name, value string) string {
	if s.Recipe != "" {
		return "--recipe-" + name + " " + s.Recipe + "=" + value
	}
	return "--" + name + " " + value
}

// restsOnReplicas reports whether the mode's promise depends on the replicas' own settings. In the other modes a server
// looks only at the primaries.
func (s Settings) restsOnReplicas() bool {
	return s.Acks == engine.AcksAuto || s.Acks == engine.AcksInSync
}

func (s Settings) minReplicas() int { return *cmp.Or(s.MinReplicas, new(0)) }
