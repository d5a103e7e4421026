package command

import (
	"context"
	"fmt"
	"os"

	"github.com/credfresh/credfresh/tokensource"
)

func (s *service) serveAWS(ctx context.Context) error {
	if err := s.enter(); err != nil {
		return err
	}
	cred, err := s.awsKeys(tokensource.WithGrace(s.grace))
	if err != nil {
		return failure(err)
	}
	s.keepAlive.atClose(cred.Close)
	if _, err := cred.get(ctx); err != nil {
		return failure(err)
	}
	keep(s.keepAlive, cred.Renewer)

	dir, err := os.MkdirTemp("", "credfresh-")
	if err == nil {
		s.keepAlive.atClose(func() error { return os.RemoveAll(dir) })
		url, secret := s.server.ServeAWS(cred.get)
		err = s.env.UseAWS(url, secret, s.profile, dir)
	}
	if err != nil {
		return misconfigured(fmt.Errorf("cannot make the program's AWS profile: %w", err))
	}
	return nil
}
