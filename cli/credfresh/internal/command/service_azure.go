package command

import (
	"cmp"
	"context"
	"errors"

	"github.com/credfresh/credfresh/tokensource"
)

func (s *service) serveAzure(ctx context.Context) error {
	login, err := s.azureLogin(tokensource.WithGrace(s.grace))
	if err != nil {
		return failure(err)
	}
	s.keepAlive.atClose(login.Close)
	first := login.credential(cmp.Or(s.scope, login.defaultScope))
	if err := s.keepBearer(ctx, first); err != nil {
		return err
	}

	get := func(ctx context.Context, scope string) (tokensource.Token[string], error) {
		cred := login.credential(scope)
		token, err := cred.get(ctx)
		if s.grace > 0 && errors.Is(err, tokensource.ErrExpiredToken) && cred.Status().Expiry.IsZero() {
			token, err = cred.getUnderGraceOf(ctx, first)
		}
		if err == nil {
			keep(s.keepAlive, cred.Renewer)
		}
		return token, err
	}
	if s.env.Get("ARM_AUXILIARY_TENANT_IDS") != "" {
		say("the program gets no tokens for ARM_AUXILIARY_TENANT_IDS, since a managed identity has one tenant; " +
			"if it works across tenants, run it without --azure")
	}
	s.env.UseAzure(s.server.ServeAzure(get))
	return nil
}
