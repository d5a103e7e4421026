package outlet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/credfresh/credfresh/cli/credfresh/internal/credential"
	"github.com/credfresh/credfresh/cli/credfresh/internal/endpoint"
	"github.com/credfresh/credfresh/cli/credfresh/internal/message"
	"github.com/credfresh/credfresh/internal/jwt"
	"github.com/credfresh/credfresh/tokensource"
)

var azureOutlet = Outlet{
	Name: "azure",
	Help: "Programs, and az, get an `azure` credential as a managed identity, for any scope. " +
		"The first is the default, and a program picks another by its client ID.",
	Takes: func(spec *credential.Spec) bool { return spec.Type == "azure" },
	Start: startAzure,
}

func startAzure(ctx context.Context, host *Host, creds []*credential.Credential) error {
	identities := &azureIdentities{creds: creds}
	var tenant string
	for _, cred := range creds {
		value, err := cred.Get(ctx)
		if err != nil {
			return err
		}
		_, application := cred.Identify(ctx, value)
		identities.ids = append(identities.ids, []string{cred.Azure.ClientID, application, jwt.Read(value.Value.Token).ObjectID})
		if cred == creds[0] {
			tenant = cmp.Or(jwt.Read(value.Value.Token).Tenant, cred.Azure.TenantID)
		}
	}
	login := creds[0].Azure
	if !login.IsCLI {
		if err := logInAz(host, tenant, login.SubscriptionID); err != nil {
			// A container often has nowhere to write, and no az either.
			message.Say(fmt.Sprintf("az keeps its own login, if the program runs it: %v", err))
		}
	}
	if login.Stated {
		for _, prefix := range []string{"ARM_", "AZURE_"} {
			host.Env.Unset(prefix+"CLIENT_ID", prefix+"CLIENT_ID_FILE_PATH")
			host.Env.Set(prefix+"TENANT_ID", login.TenantID)
		}
	}
	if host.Env.Get("ARM_AUXILIARY_TENANT_IDS") != "" {
		message.Say("the program gets no tokens for ARM_AUXILIARY_TENANT_IDS, since a managed identity has one tenant; " +
			"if it works across tenants, do not serve it an Azure credential")
	}
	host.Env.UseAzure(host.Server.ServeAzure(func(ctx context.Context, asked endpoint.AzureRequest) (token tokensource.Token[string], err error) {
		served, identity, err := identities.choose(asked)
		if err != nil {
			return token, err
		}
		cred, err := served.Azure.Open(asked.Scope, identity)
		if err != nil {
			return token, err
		}
		value, err := getOnDemand(ctx, host, cred, served, credential.SameLogin)
		return credential.AsToken(value), err
	}))
	return nil
}

// azureIdentities are those that a run serves.
type azureIdentities struct {
	creds  []*credential.Credential
	ids    [][]string // those that each one is known by
	warned sync.Map   // the IDs that are not served, as keys
}

// choose returns the credential that answers a request and, if that is to ask for another managed identity, which one.
func (a *azureIdentities) choose(asked endpoint.AzureRequest) (cred *credential.Credential, identity string, err error) {
	id := cmp.Or(asked.ClientID, asked.ResourceID, asked.ObjectID)
	for i, cred := range a.creds {
		if id == "" || slices.ContainsFunc(a.ids[i], func(own string) bool { return strings.EqualFold(id, own) }) {
			return cred, "", nil
		}
	}
	if i := slices.IndexFunc(a.creds, func(cred *credential.Credential) bool { return cred.Azure.Managed }); i >= 0 {
		if id == asked.ObjectID {
			return nil, "", tokensource.Permanent(errors.New("name the managed identity by its client ID or its resource ID, and not by its object ID"))
		}
		return a.creds[i], id, nil
	}
	if _, again := a.warned.LoadOrStore(id, true); !again {
		message.Say(fmt.Sprintf("the program asked for the Azure identity %.200q, and gets that of %s instead", id, a.creds[0].Label()))
	}
	return a.creds[0], "", nil
}
