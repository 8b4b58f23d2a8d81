package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/tenure-dev/tenure/client"
	"github.com/tenure-dev/tenure/client/httpmw"
)

var (
	errNoProduct = refusal{http.StatusNotFound, "no such product"}
	errSoldOut   = refusal{http.StatusGone, "sold out"}
	errClosed    = refusal{http.StatusServiceUnavailable, "checkout is closed for now"}
)

// receiveDelivery stocks the shelves once, however many copies of the shop start.
func (s *shop) receiveDelivery(ctx context.Context) error {
	_, err := s.tenure.Once(ctx, "delivery/first", client.OnceOptions{Retention: 30 * 24 * time.Hour},
		func(ctx context.Context, _ client.Attempt) ([]byte, error) {
			for name, p := range catalogue {
				// The bound makes a second attempt harmless: nothing is sold before the first has ended.
				_, err := s.tenure.AddCounter(ctx, "stock/"+name, p.stock, client.CounterOptions{Max: &p.stock, Clamp: true})
				if err != nil {
					return nil, err
				}
			}
			return nil, nil
		})
	return err
}

// describe reads a product through the cache, which also remembers that there is none.
func (s *shop) describe(ctx context.Context, name string) (string, error) {
	text, err := s.tenure.Fetch(ctx, "product/"+name, client.CacheOptions{StaleTTL: time.Minute}, func(context.Context) ([]byte, error) {
		fmt.Printf("database read of %q\n", name)
		if p, ok := catalogue[name]; ok {
			return []byte(p.description), nil
		}
		return nil, client.ErrCacheAbsent
	})
	if errors.Is(err, client.ErrCacheAbsent) {
		return "", errNoProduct
	}
	return string(text), err
}

func (s *shop) product(_ http.ResponseWriter, r *http.Request) (string, error) {
	name := r.PathValue("name")
	description, err := s.describe(r.Context(), name)
	if err != nil {
		return "", err
	}
	views, err := s.tenure.AddCounter(r.Context(), "views/"+name, 1, client.CounterOptions{})
	if err != nil {
		return "", err
	}
	stock, err := s.tenure.GetCounters(r.Context(), "stock/"+name)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%s; views: %d; in stock: %d", description, views.Value, stock[0]), nil
}

// checkout takes the stock before it writes the order. A crash in between leaves an item unsold, never sold twice.
func (s *shop) checkout(_ http.ResponseWriter, r *http.Request) (string, error) {
	ctx, name := r.Context(), r.FormValue("product")
	attempt, _ := httpmw.Attempt(ctx)
	if order, ok := s.db.orders.Load(attempt.DownstreamKey); ok {
		return order.(string), nil
	}
	if s.flags.Enabled("checkout-closed", s.user(r)) {
		return "", errClosed
	}
	description, err := s.describe(ctx, name)
	if err != nil {
		return "", err
	}
	id, err := s.orderIDs.Next(ctx)
	if err != nil {
		return "", err
	}
	_, err = s.tenure.AddCounter(ctx, "stock/"+name, -1, client.CounterOptions{Min: new(int64)})
	if errors.Is(err, client.ErrCounterBound) {
		return "", errSoldOut
	} else if err != nil {
		return "", err
	}
	order := fmt.Sprintf("order %s: %s", client.Base62(id, 6), description)
	s.db.orders.Store(attempt.DownstreamKey, order)
	return order, nil
}

func (s *shop) shorten(_ http.ResponseWriter, r *http.Request) (string, error) {
	name := r.FormValue("product")
	if _, err := s.describe(r.Context(), name); err != nil {
		return "", err
	}
	code, err := s.links.Next(r.Context())
	if err != nil {
		return "", err
	}
	s.db.links.Store(code, name)
	return "/l/" + code, nil
}

func (s *shop) follow(w http.ResponseWriter, r *http.Request) {
	if name, ok := s.db.links.Load(r.PathValue("code")); ok {
		http.Redirect(w, r, "/products/"+name.(string), http.StatusFound)
	} else {
		http.NotFound(w, r)
	}
}
