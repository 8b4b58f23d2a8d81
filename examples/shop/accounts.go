package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/tenure-dev/tenure/client"
)

const resetPurpose = "shop-reset"

var (
	errIncomplete = refusal{http.StatusBadRequest, "a field is missing"}
	errNameTaken  = refusal{http.StatusConflict, "that name is taken"}
	errBadLogin   = refusal{http.StatusUnauthorized, "wrong name or password"}
	errDeadLink   = refusal{http.StatusGone, "this link has expired or was used"}
)

func (s *shop) user(r *http.Request) string { return s.sessions.Current(r).Subject }

func (s *shop) signedIn(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.user(r) == "" {
			http.Error(w, "not signed in", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (s *shop) signUp(w http.ResponseWriter, r *http.Request) (string, error) {
	if r.FormValue("user") == "" || r.FormValue("password") == "" {
		return "", errIncomplete
	}
	if !s.db.addAccount(r.FormValue("user"), r.FormValue("password")) {
		return "", errNameTaken
	}
	return s.logIn(w, r)
}

func (s *shop) logIn(w http.ResponseWriter, r *http.Request) (string, error) {
	user, password := r.FormValue("user"), r.FormValue("password")
	if !s.db.accepts(user, password) {
		return "", errBadLogin
	}
	if err := s.sessions.Login(w, r, user); err != nil {
		return "", err
	}
	// A reset may have ended the user's sessions between the check and the login.
	if !s.db.accepts(user, password) {
		return "", cmp.Or(s.sessions.Logout(w, r), error(errBadLogin))
	}
	return "signed in", nil
}

func (s *shop) forgot(_ http.ResponseWriter, r *http.Request) (string, error) {
	user := r.FormValue("user")
	if _, exists := s.db.accounts.Load(user); exists {
		token, err := s.tenure.IssueToken(r.Context(), resetPurpose, client.TokenOptions{Subject: user, Replace: true})
		if err != nil {
			return "", err
		}
		fmt.Printf("mail to %q: token=%s\n", user, token)
	}
	return "if that account exists, mail is on its way", nil
}

func (s *shop) reset(_ http.ResponseWriter, r *http.Request) (string, error) {
	if r.FormValue("password") == "" {
		return "", errIncomplete
	}
	ctx := context.WithoutCancel(r.Context()) // A visitor who hangs up must not leave this half done.
	token, err := s.tenure.ConsumeToken(ctx, resetPurpose, r.FormValue("token"))
	if errors.Is(err, client.ErrTokenNotFound) {
		return "", errDeadLink
	} else if err != nil {
		return "", err
	}
	s.db.setPassword(token.Subject, r.FormValue("password"))
	_, err = s.tenure.RevokeAllSessions(ctx, token.Subject, "")
	return "password changed", err
}
