// Package childenv makes the environment of a program that is to get its
// credentials from a local endpoint, and from nowhere else.
package childenv

import (
	"os"
	"runtime"
	"slices"
	"strings"
)

// An Env is a list of NAME=value entries.
type Env []string

// Get returns the value of the first of names that has one.
func (e Env) Get(names ...string) string {
	for _, name := range names {
		for _, entry := range e {
			if isNamed(entry, name) && len(entry) > len(name)+1 {
				return entry[len(name)+1:]
			}
		}
	}
	return ""
}

// Unset removes variables.
func (e *Env) Unset(names ...string) {
	*e = slices.DeleteFunc(*e, func(entry string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return isNamed(entry, name) })
	})
}

// Set gives a variable a value, and moves it to the end.
func (e *Env) Set(name, value string) {
	e.Unset(name)
	*e = append(*e, name+"="+value)
}

func isNamed(entry, name string) bool {
	got, _, _ := strings.Cut(entry, "=")
	return got == name || runtime.GOOS == "windows" && strings.EqualFold(got, name)
}

// BypassProxy keeps requests for the endpoint, and its secret, away from a
// proxy. Go's clients do so by themselves; Python's do not.
func (e *Env) BypassProxy() {
	if e.Get("http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY") == "" {
		return
	}
	const loopback = "127.0.0.1"
	for _, names := range [][]string{{"no_proxy", "NO_PROXY"}, {"NO_PROXY", "no_proxy"}} {
		hosts := e.Get(names...)
		if hosts != "*" && !slices.Contains(strings.Split(hosts, ","), loopback) {
			hosts = strings.TrimPrefix(hosts+","+loopback, ",")
		}
		e.Set(names[0], hosts)
	}
}

// Current returns a copy of this process's environment.
func Current() Env { return os.Environ() }
