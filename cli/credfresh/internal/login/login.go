// Package login lets a person log in and out: at an OAuth 2 issuer, or through a cloud's own command.
package login

import (
	"context"
	"time"
)

// A Method is how a person logs in to one credential.
type Method interface {
	LogIn(context.Context, Options) error
	LogOut(context.Context, Options) error
}

// Options are what the person asked for, and how to reach them.
type Options struct {
	Device  bool          // show a code, and open no browser
	Timeout time.Duration // how long an issuer's login waits for the person
	Env     []string      // for the browser or the command
	Say     func(string)
}
