package fakeaws

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"html"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Every bucket exists, and is addressed in the path, as the SDK does for an
// endpoint that is an IP address.

// PutObject stores an object.
func (c *Cloud) PutObject(bucket, key string, data []byte) {
	c.change(func() { c.objects["/"+bucket+"/"+key] = data })
}

// Object returns an object, or nil if there is none.
func (c *Cloud) Object(bucket, key string) []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.objects["/"+bucket+"/"+key]
}

func s3Action(r *http.Request) string {
	switch query := r.URL.Query(); {
	case r.URL.Path == "/":
		return "ListBuckets"
	case query.Has("session"):
		return "CreateSession"
	case query.Has("uploads"):
		return "CreateMultipartUpload"
	case query.Has("uploadId"):
		return map[string]string{"PUT": "UploadPart", "POST": "CompleteMultipartUpload", "DELETE": "AbortMultipartUpload"}[r.Method]
	}
	return map[string]string{"GET": "GetObject", "HEAD": "HeadObject", "PUT": "PutObject", "DELETE": "DeleteObject"}[r.Method]
}

// createSession issues the keys of S3 Express.
func (c *Cloud) createSession(x *exchange) {
	k := c.issue(5*time.Minute, x.key.account, x.key.arn)
	x.xml(200, fmt.Sprintf("<CreateSessionResult><Credentials><AccessKeyId>%s</AccessKeyId><SecretAccessKey>%s</SecretAccessKey>"+
		"<SessionToken>%s</SessionToken><Expiration>%s</Expiration></Credentials></CreateSessionResult>",
		k.AccessKeyID, k.SecretAccessKey, k.SessionToken, k.Expires.Format(time.RFC3339Nano)))
}

func (c *Cloud) getObject(x *exchange) {
	data, ok := c.objects[x.r.URL.Path]
	if !ok {
		x.fail(fault(404, "NoSuchKey", "The key does not exist."))
		return
	}
	http.ServeContent(x.w, x.r, "", time.Time{}, bytes.NewReader(data))
}

func (c *Cloud) putObject(x *exchange) { c.objects[x.r.URL.Path] = x.body }

func (c *Cloud) createUpload(x *exchange) {
	id := rand.Text()
	c.uploads[id] = map[int][]byte{}
	bucket, key, _ := strings.Cut(html.EscapeString(x.r.URL.Path[1:]), "/")
	x.xml(200, fmt.Sprintf("<InitiateMultipartUploadResult><Bucket>%s</Bucket><Key>%s</Key><UploadId>%s</UploadId></InitiateMultipartUploadResult>",
		bucket, key, id))
}

// upload returns the parts of x's upload, or fails x and returns nil.
func (c *Cloud) upload(x *exchange) map[int][]byte {
	parts := c.uploads[x.r.URL.Query().Get("uploadId")]
	if parts == nil {
		x.fail(fault(404, "NoSuchUpload", "The upload does not exist."))
	}
	return parts
}

func (c *Cloud) uploadPart(x *exchange) {
	if parts := c.upload(x); parts != nil {
		number, _ := strconv.Atoi(x.r.URL.Query().Get("partNumber")) // the SDK requires one
		parts[number] = x.body
		x.w.Header().Set("ETag", strconv.Quote(strconv.Itoa(number)))
	}
}

func (c *Cloud) completeUpload(x *exchange) {
	if parts := c.upload(x); parts != nil {
		var whole []byte
		for _, number := range slices.Sorted(maps.Keys(parts)) {
			whole = append(whole, parts[number]...)
		}
		c.objects[x.r.URL.Path] = whole
		c.abortUpload(x)
		x.xml(200, "<CompleteMultipartUploadResult/>")
	}
}

func (c *Cloud) abortUpload(x *exchange) { delete(c.uploads, x.r.URL.Query().Get("uploadId")) }
