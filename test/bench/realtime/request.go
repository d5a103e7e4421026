package realtime

import (
	"context"
	"errors"
	"net/http"
	"time"

	"golang.org/x/oauth2"

	"github.com/credfresh/credfresh/test/bench/cloud"
	"github.com/credfresh/credfresh/test/bench/library"
	"github.com/credfresh/credfresh/tokensource"
)

// A Duel is the time of one request through credfresh and through a peer.
type Duel struct {
	Ours, Peer Timing
	Control    Timing // a second copy of the peer, which shows the noise
}

func duel(length, turn time.Duration, ours, peer, control contender) (Duel, error) {
	timings, err := race(length, turn, ours, peer, control)
	if err != nil {
		return Duel{}, err
	}
	return Duel{timings[0], timings[1], timings[2]}, nil
}

// Transport races [tokensource.Transport] against [oauth2.Transport], with
// nothing beneath them.
func Transport(length time.Duration) (Duel, error) {
	req, err := http.NewRequest(http.MethodGet, cloud.BearerAPI, nil)
	if err != nil {
		return Duel{}, err
	}
	req.Header.Set("Accept", "application/json")
	req.Header.Set("User-Agent", "bench")

	c, base := cloud.New(cloud.Script{JWT: true}), sink{&http.Response{StatusCode: http.StatusOK, Body: http.NoBody}}
	renewer := library.NewRenewer(c)
	defer renewer.Close()
	return duel(length, shortTurn,
		sending("`Transport`", req, &tokensource.Transport{Renewer: renewer, Base: base}),
		sending("`oauth2.Transport`", req, &oauth2.Transport{Source: library.NewOAuth2Cache(c), Base: base}),
		sending("control", req, &oauth2.Transport{Source: library.NewOAuth2Cache(c), Base: base}))
}

func sending(name string, req *http.Request, transport http.RoundTripper) contender {
	return contender{name, func(n int) (err error) {
		for ; n > 0 && err == nil; n-- {
			_, err = transport.RoundTrip(req)
		}
		return err
	}}
}

// A sink gives one response to every request that carries a token.
type sink struct{ resp *http.Response }

func (s sink) RoundTrip(req *http.Request) (*http.Response, error) {
	if len(req.Header["Authorization"]) == 0 {
		return nil, errors.New("the request carries no token")
	}
	return s.resp, nil
}

// SDKCall races a whole call of an SDK's client with credfresh against the
// same call without it.
func SDKCall(length time.Duration, ours, plain library.Library) (_ Duel, err error) {
	var contenders []contender
	for _, lib := range []library.Library{ours, plain, plain} {
		client, failure := lib.Connect(cloud.New(cloud.Script{JWT: true}))
		if failure != nil {
			return Duel{}, failure
		}
		if client.Close != nil {
			defer func() { err = errors.Join(err, client.Close()) }()
		}
		contenders = append(contenders, contender{lib.Name, func(n int) (err error) {
			for ; n > 0 && err == nil; n-- {
				err = client.Call(context.Background())
			}
			return err
		}})
	}
	return duel(length, shortTurn, contenders[0], contenders[1], contenders[2])
}
