package store

import "time"

// Redis runs one script at a time, so every other caller waits for it. The engine therefore has to know what a call
// will cost before it sends it: it cuts pipelines by that, and gives namespaces equal turns by it. Most scripts run a
// few commands on small values, and need to say nothing. The others follow three rules:
//
//   - No script takes over 10 ms. Work that could is done in slices, one to a script.
//   - Where the cost follows from the request, as with a page's size, the call states it in Work.
//   - Where it depends on what is stored, the script includes store/allowance.lua for bytes, or store/steps.lua for steps.

// Work is the most that a call asks of Redis, beyond reading its arguments.
type Work struct {
	// Steps counts commands, and members that a command or a loop goes through.
	Steps int
	// Bytes counts what the script reads, returns or writes. That much of the server's memory is set aside for the reply.
	Bytes int
}

// Allowance is the Bytes that any call may take without saying so.
const Allowance = 16 << 10

// stepAllowance is the Steps that any call may take without saying so.
const stepAllowance = 64

// What Redis takes, roughly, on one core of a small server.
const (
	// ScriptTime is the expected time of a call with short arguments and no Work.
	ScriptTime   = 20 * time.Microsecond
	stepTime     = 2 * time.Microsecond
	kibibyteTime = 2500 * time.Nanosecond
)

// Size is the bytes of a call's arguments, and those that its Work states.
func (c *Call) Size() int { return sizeOf(c.Args) + c.Work.Bytes }

// ExpectedTime is how long the call will keep Redis busy.
func (c *Call) ExpectedTime() time.Duration {
	return ScriptTime + time.Duration(c.Work.Steps)*stepTime + time.Duration(c.Size()>>10)*kibibyteTime
}

// sizeOf counts the bytes of the texts in a call's arguments or a script's reply.
func sizeOf(values []any) (size int) {
	for _, value := range values {
		switch value := value.(type) {
		case []byte:
			size += len(value)
		case string:
			size += len(value)
		}
	}
	return size
}
