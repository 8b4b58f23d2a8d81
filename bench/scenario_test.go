package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestChoose(t *testing.T) {
	rows := []contender{{name: "a"}, {name: "b"}}
	all := []scenario{{id: "one", contenders: rows}, {id: "two", contenders: rows}, {id: "three", contenders: rows}}
	chosen, err := choose(all, "two/b, one")
	require.NoError(t, err)
	assert.Equal(t, []scenario{all[0], {id: "two", contenders: []contender{{name: "b"}}}}, chosen)

	_, err = choose(all, "one,two/c")
	assert.ErrorContains(t, err, `there is no "two/c". There are: one one/a one/b two`)
}

// A start is recorded in capitals, a run in small letters and a stop as a dot.
func TestContendersAlternate(t *testing.T) {
	for keepServers, want := range map[bool]string{false: "Aa.Bb.Bb.Aa.Aa.Bb.", true: "AaBbbaab.."} {
		var events string
		recorded := func(name string) contender {
			return contender{name: name, start: func(l *lab) (trial, error) {
				events += strings.ToUpper(name)
				l.onClose(func() { events += "." })
				return func() (sample, error) { events += name; return sample{Value: 1}, nil }, nil
			}}
		}
		s := scenario{keepServers: keepServers, contenders: []contender{recorded("a"), recorded("b")}}
		_, err := s.measure(t.Context(), options{runs: 3})
		require.NoError(t, err)
		assert.Equal(t, want, events)
	}
}
