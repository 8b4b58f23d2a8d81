package history

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
)

// Write appends a call to a history, as one line of JSON in one write.
func Write(w io.Writer, c Call) error { return json.NewEncoder(w).Encode(c) }

// Reader follows a history that another process is still writing.
type Reader struct {
	in      *bufio.Reader
	partial []byte
}

// NewReader reads the lines that [Write] wrote.
func NewReader(r io.Reader) *Reader { return &Reader{in: bufio.NewReader(r)} }

// Read returns the calls whose lines were completed since the last Read.
func (r *Reader) Read() ([]Call, error) {
	var calls []Call
	for {
		more, err := r.in.ReadBytes('\n')
		r.partial = append(r.partial, more...)
		if errors.Is(err, io.EOF) {
			return calls, nil
		}
		var c Call
		if err == nil {
			err = json.Unmarshal(r.partial, &c)
		}
		if err != nil {
			return nil, err
		}
		calls, r.partial = append(calls, c), r.partial[:0]
	}
}
