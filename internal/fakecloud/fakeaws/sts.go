package fakeaws

import (
	"fmt"
	"html"
	"regexp"
	"strconv"
	"time"
)

var roleARN = regexp.MustCompile(`^arn:aws:iam::(\d{12}):role/([\w+=,.@/-]+)$`)

func (*Cloud) getCallerIdentity(x *exchange) {
	x.stsResult(fmt.Sprintf("<Account>%s</Account><Arn>%s</Arn><UserId>AIDAEXAMPLE</UserId>", x.key.account, html.EscapeString(x.key.arn)))
}

func (c *Cloud) assumeRoleWithWebIdentity(x *exchange) {
	if c.ended {
		x.fail(fault(400, "ExpiredTokenException", "Token expired"))
		return
	}
	c.assumeRole(x)
}

func (c *Cloud) assumeRole(x *exchange) {
	asked := time.Hour
	if seconds, err := strconv.Atoi(x.Form.Get("DurationSeconds")); err == nil {
		asked = time.Duration(seconds) * time.Second
	}
	role := roleARN.FindStringSubmatch(x.Form.Get("RoleArn"))
	switch {
	case role == nil:
		x.fail(fault(400, "ValidationError", "RoleArn is not the ARN of a role."))
	case asked > time.Hour && x.key != nil && x.key.role:
		x.fail(fault(400, "ValidationError", "DurationSeconds exceeds the 1 hour limit for role chaining."))
	default:
		k := c.issueRole(asked, role[1], role[2], x.Form.Get("RoleSessionName"))
		x.stsResult(fmt.Sprintf("<Credentials><AccessKeyId>%s</AccessKeyId><SecretAccessKey>%s</SecretAccessKey>"+
			"<SessionToken>%s</SessionToken><Expiration>%s</Expiration></Credentials><AssumedRoleUser><Arn>%s</Arn></AssumedRoleUser>",
			k.AccessKeyID, k.SecretAccessKey, k.SessionToken, k.Expires.Format(time.RFC3339Nano), html.EscapeString(k.arn)))
	}
}

func (x *exchange) stsResult(content string) {
	x.xml(200, fmt.Sprintf("<%[1]sResponse><%[1]sResult>%[2]s</%[1]sResult></%[1]sResponse>", x.Action, content))
}
