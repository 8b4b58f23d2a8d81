package store

import (
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
)

func load(main string) *Script {
	return LoadScript(fstest.MapFS{
		"main.lua": {Data: []byte(main)},
		"a.lua":    {Data: []byte("local a = 1\r\nlocal hidden = 2\r\nexport(a)\r\n")},
		"b.lua":    {Data: []byte("local a = include('a.lua')\nlocal b = a\nexport(b)")},
	}, "main.lua")
}

func TestFileIsIncludedOnceWhereItIsFirstNamed(t *testing.T) {
	script := load("early()\nlocal b = include('b.lua')\nlocal a = include('a.lua')\nreturn a + b")
	require.Equal(t, "early()\nlocal a = 1\nlocal hidden = 2\nlocal b = a\nreturn a + b\n", script.Source())
	require.False(t, script.hasReceipt)
	require.True(t, load("local remember = include('store/receipt.lua')").hasReceipt)
}

func TestMistakenIncludeIsRefused(t *testing.T) {
	require.PanicsWithValue(t, "store: assembling main.lua: main.lua: a.lua does not export hidden",
		func() { load("local hidden = include('a.lua')") })
	require.Panics(t, func() { load("local a = include('missing.lua')") })
}
