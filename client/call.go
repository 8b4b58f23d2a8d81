package client

import (
	"context"
	"crypto/rand"
	"iter"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/tenure-dev/tenure/client/internal/retry"
)

// newRequestID names one request. All attempts at it send the same id.
func newRequestID() []byte {
	id := make([]byte, 16)
	rand.Read(id)
	return id
}

// optional leaves a zero duration unset, so that the server's default applies.
func optional(d time.Duration) *durationpb.Duration {
	if d == 0 {
		return nil
	}
	return durationpb.New(d)
}

// call sends a request that is safe to repeat until it has an answer, ctx ends or RetryFor has passed.
func call[Request, Reply any](ctx context.Context, c *Client,
	method func(context.Context, Request, ...grpc.CallOption) (Reply, error), request Request,
) (Reply, error) {
	return callWithin(ctx, c, c.retries.Budget, method, request)
}

// callWithin is call for a request that is not worth repeating for longer than limit. Zero allows one attempt.
func callWithin[Request, Reply any](ctx context.Context, c *Client, limit time.Duration,
	method func(context.Context, Request, ...grpc.CallOption) (Reply, error), request Request,
) (Reply, error) {
	loop := retry.Loop{Policy: c.retries.Within(limit)}
	return retry.Do(ctx, &loop, func(ctx context.Context, _ time.Duration) (Reply, error) { return method(ctx, request) })
}

// callWaiting is call for a request that blocks on the server for up to wait. Each attempt is told what is left of the
// wait. It also returns when the last attempt was sent.
func callWaiting[Reply any](ctx context.Context, c *Client, wait time.Duration,
	attempt func(ctx context.Context, waitLeft time.Duration) (Reply, error),
) (Reply, time.Time, error) {
	loop := retry.Loop{Policy: c.retries, Wait: wait}
	reply, err := retry.Do(ctx, &loop, attempt)
	return reply, loop.SentAt, err
}

// pages yields the items of every page. An error is the last thing that it yields.
func pages[Item any](fetch func(pageToken string) (items []Item, next string, err error)) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		for token := ""; ; {
			items, next, err := fetch(token)
			if err != nil {
				yield(*new(Item), err)
				return
			}
			for _, item := range items {
				if !yield(item, nil) {
					return
				}
			}
			if token = next; token == "" {
				return
			}
		}
	}
}
