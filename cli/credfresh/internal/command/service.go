package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/credfresh/credfresh/cli/credfresh/internal/childenv"
	"github.com/credfresh/credfresh/cli/credfresh/internal/endpoint"
	"github.com/credfresh/credfresh/tokensource"
)

// A service is the endpoint and the credentials behind it, which exec and
// serve have in common.
type service struct {
	source
	grace     time.Duration
	tokenPath string

	server    *endpoint.Server
	keepAlive *keepAlive
	env       childenv.Env // for the programs that use the endpoint

	token     *tokensource.Renewer[string] // the bearer token, for the file
	tokenFile *tokenFile
}

// A servedCloud is a cloud that the flags may ask for.
type servedCloud struct {
	wanted bool
	bearer bool // it has a bearer token, whose Renewer serve leaves in token

	// serve gets the first credential, has keepAlive renew it, adds a route to
	// the server and points env at that.
	serve func(context.Context) error
}

func (s *service) clouds() []servedCloud {
	return []servedCloud{
		{wanted: s.aws, serve: s.serveAWS},
		{wanted: s.azure, serve: s.serveAzure, bearer: true},
		{wanted: s.google, serve: s.serveGoogle, bearer: true},
		{wanted: s.gcloud, serve: s.serveFileOnly, bearer: true},
		{wanted: s.command != "", serve: s.serveFileOnly, bearer: true},
	}
}

func (s *service) addFlags(cmd *cobra.Command) {
	s.addClouds(cmd, 30*time.Second)
	flags := cmd.Flags()
	flags.Var((*text)(&s.tokenPath), "token-file", "keep the bearer token in the private file `PATH` until the end")
	flags.BoolVar(&s.gcloud, "gcloud", false, "with --token-file, use gcloud's login")
	flags.Var((*text)(&s.command), "command", "with --token-file, use the token that the command `LINE` prints")
	durationFlag(cmd, &s.grace, "grace", 0, "if the login ends in mid-run, wait this long for a new one (or $CREDFRESH_GRACE)")
}

func (s *service) validate(cmd *cobra.Command) error {
	if err := cmp.Or(flagFromEnv(cmd, "grace"), s.splitCommand(), s.source.validate()); err != nil {
		return err
	}
	var wanted, bearers int
	for _, cloud := range s.clouds() {
		if cloud.wanted {
			wanted++
		}
		if cloud.wanted && cloud.bearer {
			bearers++
		}
	}
	switch {
	case s.tokenPath != "" && bearers != 1:
		return errors.New("--token-file needs exactly one source of a bearer token, such as --azure, --gcloud or --command")
	case s.tokenPath == "" && (s.gcloud || s.command != ""):
		return errors.New("--gcloud and --command need --token-file, since no endpoint serves their tokens")
	case wanted == 0:
		return errors.New("give at least one of --aws, --azure and --google")
	}
	return nil
}

// start gets each credential and begins to serve it. ctx limits only the start.
// Call close afterwards, even if start fails.
func (s *service) start(ctx context.Context, stopBefore time.Duration) error {
	// A warning written to a pipe that has closed would otherwise end this
	// process, and the endpoint with it. Ignoring the signal would be inherited.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	var err error
	if s.server, err = endpoint.Listen(); err != nil {
		return misconfigured(fmt.Errorf("cannot listen on loopback: %w", err))
	}
	s.env, s.keepAlive = childenv.Current(), newKeepAlive(context.WithoutCancel(ctx), stopBefore)
	s.observer = reportRecovery()
	for _, cloud := range s.clouds() {
		if !cloud.wanted {
			continue
		}
		if err := cloud.serve(ctx); err != nil {
			return err
		}
	}
	if s.tokenPath != "" {
		if s.tokenFile, err = startTokenFile(ctx, s.tokenPath, s.token); err != nil {
			return err
		}
		s.keepAlive.atClose(s.tokenFile.close)
	}
	return nil
}

// serveFileOnly is for a token that no endpoint serves.
func (s *service) serveFileOnly(ctx context.Context) error {
	if err := s.enter(); err != nil {
		return err
	}
	cred, err := s.bearer(tokensource.WithGrace(s.grace))
	if err != nil {
		return failure(err)
	}
	return s.keepBearer(ctx, cred)
}

// keepBearer gets cred's first token, and keeps it renewed until the end.
func (s *service) keepBearer(ctx context.Context, cred credential[string]) error {
	s.token = cred.Renewer
	_, err := adopt(ctx, s.keepAlive, cred)
	return failure(err)
}

// stop stops serving, and returns why a program was last left without a
// credential, if one was. A request that is still waiting counts.
func (s *service) stop() error {
	_ = s.server.Close() // nothing is lost with a listener
	if s.tokenFile == nil {
		return s.server.Refusal()
	}
	return cmp.Or(s.server.Refusal(), s.tokenFile.stop())
}

func (s *service) close() {
	if s.server != nil {
		_ = s.server.Close() // nothing is lost with a listener
		s.keepAlive.close()
	}
}
