package client

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"math"
	"time"

	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
)

// ErrFlagNotFound means that the flag was never set, or was deleted.
var ErrFlagNotFound = errors.New("tenure: no such flag")

// The percentages of a flag that is off or on for everybody.
const (
	FlagOff = 0
	FlagOn  = 100
)

// Flag is on for a share of all subjects. The zero value is off.
type Flag struct {
	Name string
	// Percent is the share: from [FlagOff] to [FlagOn], in steps of 0.01.
	Percent float64
	// UpdatedAt is when it was last set, by Redis's clock.
	UpdatedAt time.Time
}

// Enabled reports whether the flag is on for a subject, such as a user's id. Every process gives the same answer, and
// raising the percentage turns it off for nobody.
func (f Flag) Enabled(subject string) bool {
	sum := sha256.Sum256([]byte(f.Name + "\x00" + subject))
	return float64(binary.BigEndian.Uint32(sum[:])%10_000) < math.Round(f.Percent*100)
}

// SetFlag makes or changes a flag. The percentage is [FlagOff], [FlagOn], or between them in steps of 0.01. It works
// when Redis is out of memory.
func (c *Client) SetFlag(ctx context.Context, name string, percent float64) (Flag, error) {
	basisPoints := math.Round(percent * 100)
	if exact := math.Abs(percent*100-basisPoints) < 1e-6; !exact || percent < FlagOff || percent > FlagOn {
		return Flag{}, invalid("percent", "must be 0 to 100, in steps of 0.01")
	}
	reply, err := call(ctx, c, c.flags.SetFlag, &tenurev1.SetFlagRequest{Name: name, BasisPoints: int32(basisPoints), RequestId: newRequestID()})
	return flagOf(reply.GetFlag()), err
}

// DeleteFlag removes a flag, and reports whether there was one.
func (c *Client) DeleteFlag(ctx context.Context, name string) (bool, error) {
	reply, err := call(ctx, c, c.flags.DeleteFlag, &tenurev1.DeleteFlagRequest{Name: name, RequestId: newRequestID()})
	return reply.GetDeleted(), err
}

// GetFlag asks a server for a flag. For a check on every request, use [Client.FollowFlags].
func (c *Client) GetFlag(ctx context.Context, name string) (Flag, error) {
	reply, err := call(ctx, c, c.flags.GetFlag, &tenurev1.GetFlagRequest{Name: name})
	return flagOf(reply.GetFlag()), err
}

// ListFlags gives the flags whose names begin with prefix, in order and as they were at one moment.
func (c *Client) ListFlags(ctx context.Context, prefix string) ([]Flag, error) {
	reply, err := call(ctx, c, c.flags.ListFlags, &tenurev1.ListFlagsRequest{Prefix: prefix})
	var flags []Flag
	for _, flag := range reply.GetFlags() {
		flags = append(flags, flagOf(flag))
	}
	return flags, err
}

func flagOf(f *tenurev1.Flag) Flag {
	if f == nil {
		return Flag{}
	}
	return Flag{Name: f.GetName(), Percent: float64(f.GetBasisPoints()) / 100, UpdatedAt: f.GetUpdatedAt().AsTime()}
}
