package main

import (
	"errors"
	"fmt"
	"log"
	"net/http"

	"github.com/tenure-dev/tenure/client"
)

// page is a handler that answers with one line of text, or fails.
type page func(http.ResponseWriter, *http.Request) (string, error)

func (p page) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	text, err := p(w, r)
	switch {
	case err == nil:
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		fmt.Fprintln(w, text)
	case errors.Is(err, errIncomplete), errors.Is(err, errNameTaken), errors.Is(err, client.ErrInvalidArgument):
		http.Error(w, err.Error(), http.StatusBadRequest)
	case errors.Is(err, errBadLogin):
		http.Error(w, err.Error(), http.StatusUnauthorized)
	case errors.Is(err, client.ErrSessionNotFound):
		http.Error(w, "not signed in", http.StatusUnauthorized)
	case errors.Is(err, client.ErrTokenNotFound):
		http.Error(w, "this link has expired or was used", http.StatusGone)
	default:
		log.Printf("%s: %v", r.Pattern, err)
		http.Error(w, "please try again later", http.StatusServiceUnavailable)
	}
}
