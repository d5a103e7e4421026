package azure

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/credfresh/credfresh/internal/input"
)

// ConfigFromEnv reads the ARM_ variables of Terraform's Azure providers and
// the AZURE_ variables of azidentity. The manual, docs/azure.md, lists them.
//
// A login that the platform offers is taken only if neither the variables nor
// the program configure another: first workload identity, then a managed
// identity whose endpoint is in the environment. A pipeline's OIDC needs
// ARM_USE_OIDC, and a virtual machine's identity ARM_USE_MSI. ARM_USE_CLI=true
// puts az before what the platform offers, and any ARM_USE_ switch set to false
// rules its login out. A job that has a service connection, or
// ARM_OIDC_REQUEST_URL and ARM_OIDC_REQUEST_TOKEN, requests its own OIDC tokens
// rather than use ARM_OIDC_TOKEN.
//
// AZURE_ names work for the tenant, client and subscription IDs, the secret, and
// the certificate's path and password. ARM_ IDs win over those that workload
// identity injects.
//
// Values are read as people type them: TRUE, 1 or yes; with spaces or quotes
// around them; with a final newline, CRLF or a byte order mark in a file. Lists
// split at semicolons, commas or spaces.
//
// A value that cannot be read, or two names for one setting that disagree, give
// a permanent error that names the variables. What is merely missing is left
// for [NewCredential] to report, so that a program can fill it in first.
func ConfigFromEnv() (Config, error) {
	var (
		e environment
		c Config
	)
	for _, s := range c.textSettings() {
		*s.value = e.text(s.names...)
	}
	c.AuxiliaryTenants = input.List(e.text(varAuxiliary.names...))
	c.AdditionallyAllowedTenants = input.List(e.text(varAllowed.names...))
	c.SendCertificateChain = e.flag(varSendChain.names[0]) == on
	c.DisableInstanceDiscovery = e.flag(varNoDiscovery.names[0]) == on
	c.ClientOptions.Cloud = e.cloud()
	e.readClientIDFile(&c)
	e.readCertificate(&c)
	e.chooseOIDC(&c)
	e.chooseLogin(&c)
	if len(e.faults) > 0 {
		return Config{}, configError(errors.New(strings.Join(e.faults, "; ")))
	}
	return c, nil
}

// An environment reads variables and collects what is wrong with them.
type environment struct{ faults []string }

func (e *environment) fault(text string) { e.faults = append(e.faults, text) }

const federatedTokenFile = "AZURE_FEDERATED_TOKEN_FILE"

// text returns the value of a setting that goes by any of names.
func (e *environment) text(names ...string) string {
	var value, from string
	for _, name := range names {
		switch v := input.Trim(os.Getenv(name)); {
		case v == "":
		case from == "":
			value, from = v, name
		case v == value, strings.HasSuffix(name, "_ID") && strings.EqualFold(v, value):
		case (name == "AZURE_CLIENT_ID" || name == "AZURE_TENANT_ID") && e.text(federatedTokenFile) != "":
			// Kubernetes put it there, so only the ARM_ value is a person's choice.
		default:
			e.fault(fmt.Sprintf("%s and %s differ, so unset one", from, name))
		}
	}
	return value
}

type flag int

const (
	unset flag = iota
	on
	off
)

func (e *environment) flag(name string) flag {
	switch strings.ToLower(e.text(name)) {
	case "":
		return unset
	case "true", "t", "1", "yes", "y", "on":
		return on
	case "false", "f", "0", "no", "n", "off":
		return off
	}
	e.fault(fmt.Sprintf("%s must be true or false", name))
	return unset
}

func (e *environment) readClientIDFile(c *Config) {
	const name = "ARM_CLIENT_ID_FILE_PATH"
	path := e.text(name)
	if path == "" {
		return
	}
	id, err := input.ReadValue(path)
	switch {
	case err != nil:
		e.fault(fmt.Sprintf("%s: %v", name, err))
	case c.ClientID != "" && !strings.EqualFold(c.ClientID, id):
		e.fault(fmt.Sprintf("%v and the file in %s differ, so unset one", varClient, name))
	}
	c.ClientID = id
}

func (e *environment) readCertificate(c *Config) {
	if e.text(varPassword.names...) != "" {
		c.CertificatePassword = cmp.Or(os.Getenv(varPassword.names[0]), os.Getenv(varPassword.names[1]))
	}
	switch text := e.text(varCertificate.names...); {
	case text == "":
	case strings.Contains(text, pemMark):
		c.Certificate = []byte(text)
	default:
		var err error
		if c.Certificate, err = fromBase64(text); err != nil {
			e.fault(fmt.Sprintf("%s is neither PEM nor base64; a file's name goes in %s", varCertificate.names[0], varCertificateFile.names[0]))
		}
	}
}

// chooseOIDC adds what a pipeline offers, if it was asked for. Pipelines set
// their variables for every step, so those alone choose nothing.
func (e *environment) chooseOIDC(c *Config) {
	use := e.flag("ARM_USE_OIDC")
	if use == off {
		c.OIDCToken, c.OIDCTokenFile, c.OIDCRequestURL, c.OIDCRequestToken, c.ServiceConnectionID = "", "", "", "", ""
		return
	}
	begun := c.OIDCRequestURL != "" || c.OIDCRequestToken != ""
	if use == on && c.OIDCTokenFile == "" && (begun || c.OIDCToken == "" || e.text("SYSTEM_ACCESSTOKEN") != "") {
		c.ServiceConnectionID = cmp.Or(c.ServiceConnectionID, e.text("AZURESUBSCRIPTION_SERVICE_CONNECTION_ID"))
	}
	given := c.OIDCToken != "" || c.OIDCTokenFile != ""
	switch {
	case c.ServiceConnectionID != "":
		c.OIDCRequestURL = cmp.Or(c.OIDCRequestURL, e.text("SYSTEM_OIDCREQUESTURI"))
		c.OIDCRequestToken = cmp.Or(c.OIDCRequestToken, e.text("SYSTEM_ACCESSTOKEN"))
	case begun, use == on && !given:
		c.OIDCRequestURL = cmp.Or(c.OIDCRequestURL, e.text("ACTIONS_ID_TOKEN_REQUEST_URL"))
		c.OIDCRequestToken = cmp.Or(c.OIDCRequestToken, e.text("ACTIONS_ID_TOKEN_REQUEST_TOKEN"))
	}
	if use == on && !given && c.OIDCRequestURL == "" && c.OIDCRequestToken == "" && c.ServiceConnectionID == "" {
		if c.OIDCTokenFile = e.text(federatedTokenFile); c.OIDCTokenFile == "" {
			e.fault("ARM_USE_OIDC is true, but there is no OIDC token: set ARM_OIDC_TOKEN or ARM_OIDC_TOKEN_FILE_PATH, " +
				`or grant "id-token: write" in GitHub Actions, or set ARM_ADO_PIPELINE_SERVICE_CONNECTION_ID in Azure Pipelines`)
		}
	}
}

// chooseLogin applies the remaining switches, and falls back on what the
// platform offers.
func (e *environment) chooseLogin(c *Config) {
	const useWorkload = "ARM_USE_AKS_WORKLOAD_IDENTITY"
	workload, msi, cli := e.flag(useWorkload), e.flag(varUseMSI.names[0]), e.flag(varUseCLI.names[0])
	c.UseManagedIdentity, c.DisableCLI = msi == on, cli == off
	file, others := e.text(federatedTokenFile), c.choices()

	switch {
	case workload == on && file == "":
		e.fault(fmt.Sprintf("%s is true, but %s is not set: is the pod labelled azure.workload.identity/use?", useWorkload, federatedTokenFile))
	case workload == on && len(others) > 0 && c.OIDCTokenFile != file:
		e.fault(fmt.Sprintf("%s and %v are both set, so unset one", useWorkload, others[0].by))
	case workload == on:
		c.OIDCTokenFile = file
	case len(others) > 0:
	case cli == on:
		c.ClientID = "" // often left set for the step that logged az in
	case workload == unset && file != "":
		c.OIDCTokenFile, c.offered = file, varOIDCTokenFile.field
	case msi == unset && (c.ManagedIdentityEndpoint != "" || e.hasIdentityEndpoint()):
		c.UseManagedIdentity, c.offered = true, varUseMSI.field
	}
}

func (e *environment) hasIdentityEndpoint() bool {
	return e.text("MSI_ENDPOINT") != "" ||
		e.text("IDENTITY_ENDPOINT") != "" && (e.text("IDENTITY_HEADER") != "" || e.text("IMDS_ENDPOINT") != "")
}
