package client

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"google.golang.org/grpc/codes"

	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
)

// ErrIDsExhausted means that a sequence has reached the int64 maximum, or that a pool has issued half of all codes of
// its length.
var ErrIDsExhausted = errors.New("tenure: out of IDs")

// SequenceOptions describes the blocks that are reserved from a sequence.
type SequenceOptions struct {
	// BlockSize is how many IDs one call reserves, up to 1,000,000. The default is 1,000.
	BlockSize int
	// AtLeast is the lowest ID wanted. The sequence skips ahead if it must, and that cannot be undone.
	AtLeast int64
}

// ShortCodeOptions describes the codes that are taken from a pool.
type ShortCodeOptions struct {
	// BlockSize is how many codes one call takes, up to 500. The default is 100.
	BlockSize int
	// Length is the characters in a code, from 2 to 32. The default is 8.
	Length int
}

// ReserveIDs takes one block of a sequence: the IDs from first to last, both included.
func (c *Client) ReserveIDs(ctx context.Context, name string, options SequenceOptions) (first, last int64, err error) {
	reply, err := call(ctx, c, c.ids.ReserveIds, &tenurev1.ReserveIdsRequest{
		Name: name, Count: saturate(cmp.Or(options.BlockSize, 1000)), AtLeast: options.AtLeast, RequestId: newRequestID(),
	})
	return reply.GetFirst(), reply.GetLast(), err
}

// TakeShortCodes takes one block of codes from a pool. The pool's last block may be short.
func (c *Client) TakeShortCodes(ctx context.Context, name string, options ShortCodeOptions) ([]string, error) {
	reply, err := call(ctx, c, c.ids.TakeShortCodes, &tenurev1.TakeShortCodesRequest{
		Name: name, Count: saturate(cmp.Or(options.BlockSize, 100)), Length: saturate(options.Length), RequestId: newRequestID(),
	})
	return reply.GetCodes(), err
}

// Sequence hands out IDs from memory, and keeps a block in hand for when no server answers. It is safe for concurrent
// use. Make one for each name and keep it: what it holds when it is dropped is never issued.
type Sequence struct{ stock prefetcher[int64] }

// Sequence makes no call until the first [Sequence.Next], and needs no closing.
func (c *Client) Sequence(name string, options SequenceOptions) *Sequence {
	// Each request asks for IDs above the last block, so none comes again even if Redis has forgotten the sequence. Only one
	// fetch runs at a time.
	exhausted := false
	return &Sequence{prefetcher[int64]{client: c, fetch: func(ctx context.Context) ([]int64, error) {
		if exhausted {
			return nil, &Error{
				Code: codes.ResourceExhausted, Reason: tenurev1.ErrorReason_ERROR_REASON_IDS_EXHAUSTED.String(),
				Message: "out of IDs: the sequence has reached the int64 maximum",
			}
		}
		first, last, err := c.ReserveIDs(ctx, name, options)
		if err != nil {
			return nil, err
		}
		if exhausted = last == math.MaxInt64; !exhausted {
			options.AtLeast = last + 1
		}
		block := make([]int64, last-first+1)
		for i := range block {
			block[i] = first + int64(i)
		}
		return block, nil
	}}}
}

// Next returns an ID that nobody else gets, higher than this Sequence's last. It waits only if none is in hand.
// If Redis loses the sequence, the IDs still rise, but others may be given the same ones.
func (s *Sequence) Next(ctx context.Context) (int64, error) { return s.stock.next(ctx) }

// ShortCodes is to a pool of random codes what [Sequence] is to a sequence.
type ShortCodes struct{ stock prefetcher[string] }

// ShortCodes makes no call until the first [ShortCodes.Next], and needs no closing.
func (c *Client) ShortCodes(name string, options ShortCodeOptions) *ShortCodes {
	return &ShortCodes{prefetcher[string]{client: c, fetch: func(ctx context.Context) ([]string, error) {
		return c.TakeShortCodes(ctx, name, options)
	}}}
}

// Next returns a code that nobody else gets. It waits only if none is in hand.
func (s *ShortCodes) Next(ctx context.Context) (string, error) { return s.stock.next(ctx) }

// Base62 writes an ID in the digits 0-9A-Za-z, with zeros before it up to width. Texts of one width sort as their IDs
// do, and 11 digits hold any. It panics if id is negative, which no sequence's is.
func Base62(id int64, width int) string {
	const digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	if id < 0 {
		panic("tenure: Base62 of a negative ID")
	}
	var text []byte
	for ; id > 0 || len(text) < max(width, 1); id /= 62 {
		text = append(text, digits[id%62])
	}
	slices.Reverse(text)
	return string(text)
}
