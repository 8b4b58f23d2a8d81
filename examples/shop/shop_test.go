package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/client"
	"github.com/tenure-dev/tenure/tests/rig"
)

type visitor struct {
	http.Client
	t   *testing.T
	url string
}

func newVisitor(t *testing.T, url string) *visitor {
	jar, err := cookiejar.New(nil)
	require.NoError(t, err)
	return &visitor{http.Client{Jar: jar, Timeout: rig.Patience}, t, url}
}

// ask posts a form, or gets the page if there is none. It returns the status and the text, as in "200 signed in".
func (v *visitor) ask(path, form, key string) string {
	request, _ := http.NewRequest(http.MethodGet, v.url+path, strings.NewReader(form))
	if form != "" {
		request.Method = http.MethodPost
		request.Header = http.Header{"Content-Type": {"application/x-www-form-urlencoded"}, "Idempotency-Key": {key}}
	}
	response, err := v.Do(request)
	if !assert.NoError(v.t, err) {
		return ""
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return fmt.Sprint(response.StatusCode, " ", strings.TrimSpace(string(text)))
}

func TestShop(t *testing.T) {
	redis := rig.StartRedis(t, rig.RedisOptions{})
	a, b := rig.StartServer(t, "--redis-timeout", rig.Patience.String(), "--redis", redis.URL()), rig.StartServer(t, "--redis-timeout", rig.Patience.String(), "--redis", redis.URL())
	open := func() (*rig.Process, string) {
		args := []string{"-server", a.Addr + "," + b.Addr, "-listen", rig.FreeAddr(t)}
		process := rig.StartProcess(t, rig.ProcessOptions{Binary: rig.Build(t, "./examples/shop"), Args: args})
		return process, strings.TrimPrefix(process.WaitLine("open at"), "open at ")
	}
	process, url := open()
	customer := func(t *testing.T, user string) *visitor {
		v := newVisitor(t, url)
		require.Equal(t, "200 signed in", v.ask("/signup", "password=first&user="+user, ""))
		return v
	}

	t.Run("views of a cached product", func(t *testing.T) {
		v := newVisitor(t, url)
		var visits sync.WaitGroup
		for range 20 {
			visits.Go(func() { v.ask("/products/tea", "", "") })
		}
		visits.Wait()
		assert.Equal(t, "200 Green tea, 100 g; views: 21; in stock: 100", v.ask("/products/tea", "", ""))
		assert.Equal(t, "404 no such product", v.ask("/products/coffee", "", ""))
		process.WaitLine(`read of "coffee"`)
		assert.Equal(t, 1, strings.Count(process.Stdout(), `read of "tea"`))
	})

	t.Run("a repeated checkout makes one order, also through another shop", func(t *testing.T) {
		v := customer(t, "repeater")
		order := v.ask("/checkout", "product=tea", "one")
		assert.Regexp(t, `^200 order \w{6}: Green tea`, order)
		_, v.url = open()
		assert.Equal(t, order, v.ask("/checkout", "product=tea", "one"))
		assert.Regexp(t, "^422", v.ask("/checkout", "product=kettle", "one"))
		assert.Contains(t, v.ask("/products/tea", "", ""), "in stock: 99")
		assert.NotEqual(t, order, customer(t, "other").ask("/checkout", "product=tea", "one"))
		assert.Equal(t, "401 not signed in", newVisitor(t, url).ask("/checkout", "product=tea", "one"))
	})

	a.Kill()

	t.Run("stock is never oversold, and a user has a limit", func(t *testing.T) {
		v := customer(t, "hoarder")
		answers := make([]string, 15)
		var checkouts sync.WaitGroup
		for i := range answers {
			checkouts.Go(func() { answers[i] = v.ask("/checkout", "product=kettle", fmt.Sprint(i)) })
		}
		checkouts.Wait()
		statuses := map[string]int{}
		for _, answer := range answers {
			status, _, _ := strings.Cut(answer, " ")
			statuses[status]++
		}
		assert.Equal(t, map[string]int{"200": 3, "410": 7, "429": 5}, statuses)
		assert.Contains(t, v.ask("/products/kettle", "", ""), "in stock: 0")
	})

	t.Run("short links", func(t *testing.T) {
		v := customer(t, "sharer")
		link := v.ask("/links", "product=kettle", "")
		require.Regexp(t, `^200 /l/\w{8}$`, link)
		assert.NotEqual(t, link, v.ask("/links", "product=kettle", ""))
		assert.Contains(t, newVisitor(t, url).ask(strings.TrimPrefix(link, "200 "), "", ""), "Iron kettle")
	})

	t.Run("a password reset ends sessions", func(t *testing.T) {
		v, elsewhere := customer(t, "forgetful"), newVisitor(t, url)
		elsewhere.ask("/forgot", "user=forgetful", "")
		_, token, _ := strings.Cut(process.WaitLine("mail to"), ": ")
		assert.Equal(t, "200 password changed", elsewhere.ask("/reset", token+"&password=second", ""))
		assert.Regexp(t, "^410", elsewhere.ask("/reset", token+"&password=third", ""))
		assert.Equal(t, "401 not signed in", v.ask("/links", "product=tea", ""))
		assert.Regexp(t, "^401", v.ask("/login", "user=forgetful&password=first", ""))
		assert.Equal(t, "200 signed in", v.ask("/login", "user=forgetful&password=second", ""))
	})

	t.Run("the kill switch closes the checkout", func(t *testing.T) {
		operator, err := client.New(b.Addr, client.Config{})
		require.NoError(t, err)
		defer operator.Close()
		customers := 0
		for _, step := range []struct {
			percent float64
			answer  string
		}{{client.FlagOn, "503 checkout is closed for now"}, {client.FlagOff, "410 sold out"}} {
			_, err := operator.SetFlag(t.Context(), "checkout-closed", step.percent)
			require.NoError(t, err)
			rig.Eventually(t, step.answer, func() bool {
				customers++
				return customer(t, fmt.Sprint("late-", customers)).ask("/checkout", "product=kettle", "one") == step.answer
			})
		}
	})
}
