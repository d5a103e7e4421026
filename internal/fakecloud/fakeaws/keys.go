package fakeaws

import (
	"cmp"
	"crypto/rand"
	"encoding/base32"
	"encoding/binary"
	"strconv"
	"time"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
)

// A key is one set of issued keys.
type key struct {
	awssdk.Credentials
	account, arn string
	role         bool
}

const userARN = "arn:aws:iam::" + Account + ":user/demo"

// Issue returns a user's temporary keys that last for d, which may be
// negative. If d is zero they are long-term keys.
func (c *Cloud) Issue(d time.Duration) awssdk.Credentials {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.issue(d, Account, userARN).Credentials
}

// IssueIn is [Cloud.Issue] for a user of another account.
func (c *Cloud) IssueIn(account string, d time.Duration) awssdk.Credentials {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.issue(d, account, userARN).Credentials
}

// keyID returns a new access key ID, which holds its account as AWS's do.
func keyID(prefix, account string) string {
	number, _ := strconv.ParseUint(account, 10, 40)
	bits := make([]byte, 10)
	_, _ = rand.Read(bits) // which never fails
	binary.BigEndian.PutUint64(bits, 1<<63|number<<23|binary.BigEndian.Uint64(bits)>>41)
	return prefix + base32.StdEncoding.EncodeToString(bits)
}

// Expire ends all temporary keys now, whatever expiry they were issued with.
func (c *Cloud) Expire() {
	c.change(func() {
		for _, k := range c.keys {
			k.Expires = time.Now()
		}
	})
}

// Extend honours all temporary keys for d past their expiry, as AWS does an
// instance's while it cannot issue new ones.
func (c *Cloud) Extend(d time.Duration) {
	c.change(func() {
		for _, k := range c.keys {
			k.Expires = k.Expires.Add(d)
		}
	})
}

// issue needs mu held.
func (c *Cloud) issue(d time.Duration, account, arn string) *key {
	k := &key{account: account, arn: arn, role: arn != userARN}
	k.AccessKeyID, k.SecretAccessKey = keyID("AKIA", account), rand.Text()
	if d != 0 {
		k.AccessKeyID, k.SessionToken = keyID("ASIA", account), rand.Text()+rand.Text()
		k.CanExpire, k.Expires = true, time.Now().Add(d).UTC().Truncate(time.Millisecond)
	}
	c.keys[k.AccessKeyID] = k
	return k
}

// issueRole needs mu held.
func (c *Cloud) issueRole(asked time.Duration, account, role, session string) *key {
	if c.lifetime > 0 {
		asked = min(asked, c.lifetime)
	}
	return c.issue(asked, account, "arn:aws:sts::"+account+":assumed-role/"+role+"/"+session)
}

// authenticate returns the fault in a signed request's keys or date, if any. It needs mu held.
func (c *Cloud) authenticate(x *exchange) *Fault {
	signedAt, _ := time.Parse("20060102T150405Z", x.r.Header.Get("X-Amz-Date")) // no date is a skewed one
	k, says := c.keys[x.AccessKeyID], dialects[x.service]
	switch {
	case k == nil || k.SessionToken != cmp.Or(x.r.Header.Get("X-Amz-S3session-Token"), x.r.Header.Get("X-Amz-Security-Token")):
		return &says.unknown
	case time.Now().Add(c.skew).Sub(signedAt).Abs() > 15*time.Minute:
		return &says.skewed
	case k.CanExpire && !time.Now().Before(k.Expires):
		return &says.expired
	}
	x.key = k
	return nil
}
