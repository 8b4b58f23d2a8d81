package httpmw

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"github.com/tenure-dev/tenure/client"
)

// maxToken is the longest text that the server looks up as a token.
const maxToken = 512

var errNotWrapped = errors.New("tenure: this request did not pass through Sessions.Handler")

// SessionOptions configures cookie sessions. The zero value is the safe choice for a site on HTTPS.
type SessionOptions struct {
	// CookieName defaults to "__Host-session", which browsers let no other host or path set, or to "session" if Insecure.
	CookieName string
	// Insecure lets the cookie travel over plain HTTP, for development.
	Insecure bool
	// SameSite defaults to Lax.
	SameSite http.SameSite
	// IdleTTL, MaxLifetime and MaxSessions are as in [client.SessionOptions].
	IdleTTL, MaxLifetime time.Duration
	MaxSessions          int
	// Logger is told when Tenure fails. The default is [slog.Default].
	Logger *slog.Logger
}

// Sessions keeps each visitor's session token in an HttpOnly cookie. Its methods that take a ResponseWriter may set
// that cookie, so call them before writing the response, and from the handler's goroutine.
type Sessions struct {
	client  *client.Client
	options SessionOptions
}

// visit is one request's session. It has none while token is empty.
type visit struct {
	token   string
	session client.Session
}

// NewSessions makes the middleware.
func NewSessions(c *client.Client, options SessionOptions) *Sessions {
	name := "__Host-session"
	if options.Insecure {
		name = "session"
	}
	options.CookieName = cmp.Or(options.CookieName, name)
	options.SameSite = cmp.Or(options.SameSite, http.SameSiteLaxMode)
	options.Logger = cmp.Or(options.Logger, slog.Default())
	return &Sessions{c, options}
}

// Handler reads each request's session, which restarts its idle time, and starts none. If Tenure cannot say whether a
// cookie is good, it answers 503 and does not treat the visitor as signed out.
func (s *Sessions) Handler(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Add("Vary", "Cookie")
		v, err := s.load(r)
		if err != nil {
			s.options.Logger.ErrorContext(r.Context(), "cannot read a session", "error", err)
			problem(w, http.StatusServiceUnavailable, "the session cannot be read now")
			return
		}
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), s, v)))
	})
}

// load leaves a dead cookie in place: this request may have been overtaken by a login, whose cookie it would delete.
func (s *Sessions) load(r *http.Request) (*visit, error) {
	cookie, err := r.Cookie(s.options.CookieName)
	if err != nil || cookie.Value == "" || len(cookie.Value) > maxToken {
		return &visit{}, nil
	}
	session, err := s.client.GetSession(r.Context(), cookie.Value)
	if errors.Is(err, client.ErrSessionNotFound) {
		return &visit{}, nil
	}
	return &visit{cookie.Value, session}, err
}

// Current is the request's session, or the zero Session. Its Subject is empty unless the visitor has logged in.
func (s *Sessions) Current(r *http.Request) client.Session {
	if v, ok := r.Context().Value(s).(*visit); ok {
		return v.session
	}
	return client.Session{}
}

// Save replaces the session's data, and starts an anonymous session if there is none. If another request has saved
// since this one began, nothing changes and the error is [client.ErrStaleVersion]; Current then has the newer data.
func (s *Sessions) Save(w http.ResponseWriter, r *http.Request, data []byte) error {
	v, ok := r.Context().Value(s).(*visit)
	if !ok {
		return errNotWrapped
	}
	if v.token == "" {
		return s.start(w, r, v, client.SessionOptions{Data: data})
	}
	session, err := s.client.UpdateSession(r.Context(), v.token, data, v.session.Version)
	if err == nil {
		v.session = session
	} else if errors.Is(err, client.ErrStaleVersion) {
		newer, err := s.client.GetSession(r.Context(), v.token)
		if err != nil {
			return err
		}
		v.session = newer
	}
	return err
}

// Login gives the visitor a session of subject's under a new token, so that one which was planted or seen earlier is
// worthless. The data carries over, unless it was another subject's.
func (s *Sessions) Login(w http.ResponseWriter, r *http.Request, subject string) error {
	v, ok := r.Context().Value(s).(*visit)
	switch {
	case !ok:
		return errNotWrapped
	case subject == "":
		return errors.New("tenure: a login needs a subject")
	case v.token != "":
		token, session, err := s.client.RotateSession(r.Context(), v.token, client.RotateSessionOptions{Subject: subject, MaxSessions: s.options.MaxSessions})
		if err == nil {
			s.set(w, v, visit{token, session})
			return nil
		}
		if errors.Is(err, client.ErrSubjectMismatch) {
			_, err = s.client.RevokeSession(r.Context(), v.token)
		}
		if err != nil && !errors.Is(err, client.ErrSessionNotFound) {
			return err
		}
	}
	return s.start(w, r, v, client.SessionOptions{Subject: subject, MaxSessions: s.options.MaxSessions})
}

// Logout ends the session, even if the visitor hangs up, and deletes the cookie.
func (s *Sessions) Logout(w http.ResponseWriter, r *http.Request) error {
	v, ok := r.Context().Value(s).(*visit)
	if !ok {
		return errNotWrapped
	}
	if v.token != "" {
		if _, err := s.client.RevokeSession(context.WithoutCancel(r.Context()), v.token); err != nil {
			return err
		}
	}
	s.set(w, v, visit{})
	return nil
}

func (s *Sessions) start(w http.ResponseWriter, r *http.Request, v *visit, options client.SessionOptions) error {
	options.IdleTTL, options.MaxLifetime = s.options.IdleTTL, s.options.MaxLifetime
	token, session, err := s.client.CreateSession(r.Context(), options)
	if err == nil {
		s.set(w, v, visit{token, session})
	}
	return err
}

func (s *Sessions) set(w http.ResponseWriter, v *visit, now visit) {
	*v = now
	cookie := &http.Cookie{
		Name: s.options.CookieName, Value: now.token, Path: "/", MaxAge: -1,
		HttpOnly: true, Secure: !s.options.Insecure, SameSite: s.options.SameSite,
	}
	if now.token != "" {
		cookie.MaxAge = int(now.session.LifetimeRemaining/time.Second) + 1
	}
	http.SetCookie(w, cookie)
	w.Header().Set("Cache-Control", "no-store") // A shared cache would hand the token to others.
}
