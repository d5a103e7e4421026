// Bareproxy ADDRESS UPSTREAM is the benchmark's yardstick: a ReverseProxy that sets a fixed token.
package main

import (
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
)

func main() {
	upstream, err := url.Parse(os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	log.Fatal(http.ListenAndServe(os.Args[1], &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(upstream)
			r.Out.Header.Set("Authorization", "Bearer token-0123456789")
		},
		Transport: &http.Transport{MaxIdleConnsPerHost: 256, DisableCompression: true}, // as ours has; the default of 2 would flatter us
	}))
}
