package fakeaws

import (
	"crypto/rand"
	"fmt"
	"time"
)

// ContainerPath is the path of the container credentials endpoint.
const ContainerPath = "/container-credentials"

const (
	instanceRoles    = "/latest/meta-data/iam/security-credentials/"
	instanceRoleName = "instance"
)

func (c *Cloud) getRoleCredentials(x *exchange) {
	if c.ended {
		x.fail(fault(401, "UnauthorizedException", "Session token not found or invalid"))
		return
	}
	query := x.r.URL.Query()
	k := c.issueRole(time.Hour, query.Get("account_id"), query.Get("role_name"), "sso")
	x.json(200, fmt.Sprintf(`{"roleCredentials":{"accessKeyId":%q,"secretAccessKey":%q,"sessionToken":%q,"expiration":%d}}`,
		k.AccessKeyID, k.SecretAccessKey, k.SessionToken, k.Expires.UnixMilli()))
}

func (c *Cloud) createToken(x *exchange) {
	if c.ended {
		x.fail(fault(400, "InvalidGrantException", "Invalid refresh token provided"))
		return
	}
	x.json(200, fmt.Sprintf(`{"accessToken":%q,"refreshToken":%q,"tokenType":"Bearer","expiresIn":3600}`, rand.Text(), rand.Text()))
}

func (c *Cloud) createOAuth2Token(x *exchange) {
	if c.ended {
		x.Code = "AccessDeniedException"
		x.w.Header().Set("X-Amzn-Errortype", x.Code)
		x.json(401, `{"error":"TOKEN_EXPIRED","message":"The refresh token has expired."}`)
		return
	}
	k := c.issueRole(15*time.Minute, Account, "console", "login")
	x.json(200, fmt.Sprintf(`{"accessToken":{"accessKeyId":%q,"secretAccessKey":%q,"sessionToken":%q},"refreshToken":%q,"tokenType":"aws_sigv4","expiresIn":%d}`,
		k.AccessKeyID, k.SecretAccessKey, k.SessionToken, rand.Text(), int(time.Until(k.Expires).Seconds())))
}

func (c *Cloud) containerCredentials(x *exchange) {
	if c.ended {
		x.fail(fault(403, "LoginEnded", "The login behind this endpoint has ended."))
		return
	}
	x.machineKeys(c.issueRole(time.Hour, Account, "task", "container"))
}

func (c *Cloud) instanceCredentials(x *exchange) {
	x.machineKeys(c.issueRole(time.Hour, Account, instanceRoleName, "i-0"))
}

// instanceMetadata answers both the request for a session and that for the
// role's name. Any text will do for the first.
func (*Cloud) instanceMetadata(x *exchange) {
	x.w.Header().Set("X-Aws-Ec2-Metadata-Token-Ttl-Seconds", "300")
	x.send(200, "text/plain", instanceRoleName)
}

func (x *exchange) machineKeys(k *key) {
	x.json(200, fmt.Sprintf(`{"Code":"Success","AccessKeyId":%q,"SecretAccessKey":%q,"Token":%q,"Expiration":%q}`,
		k.AccessKeyID, k.SecretAccessKey, k.SessionToken, k.Expires.Format(time.RFC3339Nano)))
}
