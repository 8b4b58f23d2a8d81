package sessions

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/suite"
)

type modelled struct {
	token string
	*tenurev1.Session
}

// model is what the service should hold.
type model struct {
	*rand.Rand
	live []*modelled // oldest first
	dead []string    // tokens
}

func (m *model) of(subject string) []*modelled {
	return slices.DeleteFunc(slices.Clone(m.live), func(s *modelled) bool { return s.Subject != subject })
}

func (m *model) end(sessions ...*modelled) {
	for _, s := range sessions {
		m.live = slices.DeleteFunc(m.live, func(other *modelled) bool { return other == s })
		m.dead = append(m.dead, s.token)
	}
}

func (m *model) add(s *modelled, most int32) {
	m.live = append(m.live, s)
	if all := m.of(s.Subject); most > 0 && len(all) > int(most) {
		m.end(all[:len(all)-int(most)]...)
	}
}

// step makes one random change to both the service and the model.
func (m *model) step(via service) {
	subject, most := []string{"ada", "bo"}[m.IntN(2)], []int32{0, 0, 2, 4}[m.IntN(4)]
	if len(m.live) == 0 || m.IntN(5) < 2 {
		if m.IntN(3) == 0 {
			subject, most = "", 0
		}
		token, session := via.create(&creation{Subject: subject, MaxSessions: most})
		m.add(&modelled{token, session}, most)
		return
	}
	s := m.live[m.IntN(len(m.live))]
	switch choice := m.IntN(10); {
	case choice < 3:
		s.Data = fmt.Append(nil, m.Int())
		via.update(&change{Token: s.token, Data: s.Data, Version: s.Version})
		s.Version++
	case choice < 6 && s.Subject == "":
		m.end(s)
		token, session := via.rotate(&rotation{Token: s.token, Subject: subject, MaxSessions: most})
		s.token, s.Subject, s.CreatedAt = token, subject, session.CreatedAt
		m.add(s, most)
	case choice < 7:
		m.dead = append(m.dead, s.token)
		s.token, _ = via.rotate(&rotation{Token: s.token, MaxSessions: most})
	case choice < 9:
		require.True(via.t, via.revoke(&revocation{Token: s.token}))
		m.end(s)
	default:
		others := slices.DeleteFunc(m.of(subject), func(other *modelled) bool { return other == s })
		require.Equal(via.t, len(others), via.revokeAll(&purge{Subject: subject, ExceptSessionId: s.SessionId}))
		m.end(others...)
	}
}

func (m *model) check(via service) {
	for _, subject := range []string{"ada", "bo"} {
		want := []string{}
		for _, s := range m.of(subject) {
			want = append(want, s.SessionId)
		}
		require.Equal(via.t, want, via.ids(subject))
	}
	for _, s := range m.live {
		requireSame(via.t, s.Session, via.get(s.token))
	}
	for _, token := range m.dead {
		requireNotFound(via.t, suite.ErrorOf(via.read(token, false)))
	}
	m.dead = nil
}

func serviceAgreesWithItsModel(t *testing.T, env *suite.Env) {
	a, b := instances(t, env)
	m := model{Rand: rand.New(rand.NewPCG(1, 2))}
	for range 40 {
		for range 5 {
			m.step(a)
		}
		m.check(b)
		a, b = b, a
	}
}
