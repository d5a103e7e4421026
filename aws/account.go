package aws

import (
	"cmp"
	"context"
	"encoding/base32"
	"encoding/binary"
	"fmt"
	"net/http"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/credfresh/credfresh/tokensource"
)

// An account is what is known of the account that keys belong to. Each part may be empty.
type account struct {
	stated    string // by the provider
	principal string // by x_principal_arn, which a login tool wrote beside the keys
	encoded   string // in the access key ID
}

// accountOf takes the path that keys came by, for what a file says of them.
func accountOf(keys Keys, path credentialPath) account {
	a := account{stated: keys.AccountID, encoded: accountInKeyID(keys.AccessKeyID)}
	if path.origin == fromFile && path.profile.Credentials.AccessKeyID == keys.AccessKeyID {
		principal, _ := arn.Parse(settingsBesideKeys(path.profile).Get("x_principal_arn")) // anything else states no account
		a.principal = principal.AccountID
	}
	return a
}

// accountInKeyID reads the number that AWS has put in access key IDs since 2019:
// after four letters comes base32, of a set bit and then 40 bits of account.
func accountInKeyID(id string) string {
	if len(id) != 20 || id[:4] != "ASIA" && id[:4] != "AKIA" {
		return ""
	}
	bits, err := base32.StdEncoding.DecodeString(id[4:])
	if err != nil || bits[0]&0x80 == 0 {
		return ""
	}
	return fmt.Sprintf("%012d", binary.BigEndian.Uint64(bits)<<1>>24)
}

// follow returns what is known once keys, which belong to next, have replaced
// those of a. It fails if they are another account's. hint says how to renew them.
func (a account) follow(ctx context.Context, cfg awssdk.Config, next account, keys Keys, hint string) (account, error) {
	differ := func(a, b string) bool { return a != "" && b != "" && a != b }
	was, is := a.stated, next.stated
	if was == "" || is == "" {
		was, is = cmp.Or(was, a.principal), cmp.Or(is, next.principal)
		switch {
		case a.encoded != "" && a.encoded == next.encoded:
			was = "" // an x_principal_arn may be left over from another login
		case !differ(was, is) && differ(cmp.Or(a.encoded, was), next.encoded):
			confirmed, err := confirmAccount(ctx, cfg, keys, next.encoded)
			if err != nil {
				return a, err
			}
			was, is = cmp.Or(a.encoded, was), confirmed
		}
	}
	if differ(was, is) {
		return a, brokenConfiguration(fmt.Errorf("the new keys are for account %s, and the program began in %s", is, was), hint)
	}
	return account{cmp.Or(next.stated, a.stated), cmp.Or(next.principal, a.principal), cmp.Or(next.encoded, a.encoded)}, nil
}

// confirmAccount returns the account encoded in keys if STS agrees with it. AWS does
// not document the encoding, and other servers make up their IDs.
func confirmAccount(ctx context.Context, cfg awssdk.Config, keys Keys, encoded string) (string, error) {
	cfg.Credentials = credentials.NewStaticCredentialsProvider(keys.AccessKeyID, keys.SecretAccessKey, keys.SessionToken)
	cfg.Region = cmp.Or(cfg.Region, "us-east-1") // any region's STS will do
	out, err := fetchClient(cfg).GetCallerIdentity(ctx, nil)
	switch {
	case err == nil && awssdk.ToString(out.Account) == encoded:
		return encoded, nil
	case err == nil, statusOf(err) == http.StatusNotImplemented, tokensource.IsFatal(classify(err, "")):
		return "", nil // such keys cannot act in another account
	}
	return "", maskKeys(fmt.Errorf("the new keys seem to be for account %s, and STS cannot confirm it: %w", encoded, err), keys)
}
