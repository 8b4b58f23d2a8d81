// Package httpmw is net/http middleware on Tenure: idempotency keys, rate limits and cookie sessions.
package httpmw

import (
	"encoding/json"
	"net/http"
)

// problem answers in the form of RFC 9457.
func problem(w http.ResponseWriter, status int, detail string) {
	w.Header().Set("Content-Type", "application/problem+json")
	w.WriteHeader(status)
	// A failed write means that the caller has gone.
	_ = json.NewEncoder(w).Encode(map[string]any{"title": http.StatusText(status), "status": status, "detail": detail})
}
