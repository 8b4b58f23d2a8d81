package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/tenure-dev/tenure/client"
)

const (
	cookieName   = "session"
	resetPurpose = "password-reset"
	maxDevices   = 5
)

var (
	errIncomplete = errors.New("a field is missing")
	errNameTaken  = errors.New("that name is taken")
	errBadLogin   = errors.New("wrong name or password")
)

type site struct {
	tenure   *client.Client
	url      string
	accounts accounts
}

func (s *site) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST /signup", page(s.signUp))
	mux.Handle("POST /cart", page(s.addToCart))
	mux.Handle("POST /login", page(s.logIn))
	mux.Handle("GET /me", page(s.me))
	mux.Handle("POST /logout", page(s.logOut))
	mux.Handle("POST /forgot", page(s.forgot))
	mux.Handle("GET /reset", page(s.checkLink))
	mux.Handle("POST /reset", page(s.reset))
	return mux
}

func (s *site) signUp(_ http.ResponseWriter, r *http.Request) (string, error) {
	user, password := r.FormValue("user"), r.FormValue("password")
	if user == "" || password == "" {
		return "", errIncomplete
	}
	if !s.accounts.add(user, password) {
		return "", errNameTaken
	}
	return "signed up", nil
}

// addToCart gives a visitor an anonymous session, whose data lasts through the login.
func (s *site) addToCart(w http.ResponseWriter, r *http.Request) (string, error) {
	item := fmt.Appendf(nil, " %q", r.FormValue("item"))
	for {
		session, err := s.tenure.GetSession(r.Context(), cookie(r))
		if noSession(err) {
			token, _, err := s.tenure.CreateSession(r.Context(), client.SessionOptions{Data: item})
			if err == nil {
				setCookie(w, token)
			}
			return "added", err
		}
		if err == nil {
			_, err = s.tenure.UpdateSession(r.Context(), cookie(r), append(session.Data, item...), session.Version)
		}
		// A stale version means that another tab was quicker.
		if !errors.Is(err, client.ErrStaleVersion) {
			return "added", err
		}
	}
}

func (s *site) logIn(w http.ResponseWriter, r *http.Request) (string, error) {
	user := r.FormValue("user")
	password := s.accounts.password(user)
	if !password.is(r.FormValue("password")) {
		return "", errBadLogin
	}
	// A new token makes the old one useless to anybody who planted or saw it.
	token, _, err := s.tenure.RotateSession(r.Context(), cookie(r), client.RotateSessionOptions{Subject: user, MaxSessions: maxDevices})
	if noSession(err) || errors.Is(err, client.ErrSubjectMismatch) {
		token, _, err = s.tenure.CreateSession(r.Context(), client.SessionOptions{Subject: user, MaxSessions: maxDevices})
	}
	if err != nil {
		return "", err
	}
	// A reset that came after the check above may have ended the user's sessions before this one began.
	if s.accounts.password(user) != password {
		if _, err := s.tenure.RevokeSession(r.Context(), token); err != nil {
			return "", err
		}
		return "", errBadLogin
	}
	setCookie(w, token)
	return "signed in", nil
}

func (s *site) me(_ http.ResponseWriter, r *http.Request) (string, error) {
	session, err := s.tenure.GetSession(r.Context(), cookie(r))
	if noSession(err) {
		return "", client.ErrSessionNotFound
	}
	return fmt.Sprintf("user %q, cart:%s", session.Subject, session.Data), err
}

func (s *site) logOut(_ http.ResponseWriter, r *http.Request) (string, error) {
	if _, err := s.tenure.RevokeSession(r.Context(), cookie(r)); err != nil && !noSession(err) {
		return "", err
	}
	return "signed out", nil
}

func (s *site) forgot(_ http.ResponseWriter, r *http.Request) (string, error) {
	if user := r.FormValue("user"); s.accounts.password(user) != nil {
		token, err := s.tenure.IssueToken(r.Context(), resetPurpose, client.TokenOptions{Subject: user})
		if err != nil {
			return "", err
		}
		fmt.Printf("mail to %q: %s/reset?token=%s\n", user, s.url, token)
	}
	return "if that account exists, a link is on its way", nil
}

// checkLink only peeks, because mail scanners open links before people do.
func (s *site) checkLink(_ http.ResponseWriter, r *http.Request) (string, error) {
	link, err := s.tenure.PeekToken(r.Context(), resetPurpose, r.FormValue("token"))
	return fmt.Sprintf("choose a new password for %q", link.Subject), err
}

func (s *site) reset(_ http.ResponseWriter, r *http.Request) (string, error) {
	password := r.FormValue("password")
	if password == "" {
		return "", errIncomplete
	}
	// A browser that goes away must not leave the reset half done.
	ctx := context.WithoutCancel(r.Context())
	link, err := s.tenure.ConsumeToken(ctx, resetPurpose, r.FormValue("token"))
	if err != nil {
		return "", err
	}
	// The password changes first, so that the old one cannot begin a session after the others have ended.
	s.accounts.setPassword(link.Subject, password)
	links, linksErr := s.tenure.RevokeAllTokens(ctx, resetPurpose, link.Subject)
	sessions, sessionsErr := s.tenure.RevokeAllSessions(ctx, link.Subject, "")
	return fmt.Sprintf("password changed; other links ended: %d; sessions ended: %d", links, sessions), errors.Join(linksErr, sessionsErr)
}

func cookie(r *http.Request) string {
	c, err := r.Cookie(cookieName)
	if err != nil {
		return ""
	}
	return c.Value
}

// setCookie would also set Secure on a site with TLS.
func setCookie(w http.ResponseWriter, token string) {
	http.SetCookie(w, &http.Cookie{Name: cookieName, Value: token, Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode})
}

// noSession includes a cookie that is missing or too long to be a token.
func noSession(err error) bool {
	e, ok := errors.AsType[*client.Error](err)
	return errors.Is(err, client.ErrSessionNotFound) || ok && e.Metadata["field"] == "token"
}
