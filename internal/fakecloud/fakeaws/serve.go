package fakeaws

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
	"time"
)

// A Request is the record of one request.
type Request struct {
	Time        time.Time
	Action      string     // the operation, or "ContainerCredentials" or "InstanceCredentials"
	AccessKeyID string     // empty if it was not signed
	Form        url.Values // the parameters of a request to STS or EC2
	Size        int        // of the body
	Code        string     // of the error that it got, if any
}

// An exchange is a request being answered.
type exchange struct {
	Request
	w       http.ResponseWriter
	r       *http.Request
	service string
	body    []byte
	key     *key // nil if the request was not signed
}

// An action answers one operation, with the Cloud's lock held.
type action struct {
	answer   func(*Cloud, *exchange)
	unsigned bool
	issues   bool
}

var actions = map[string]action{
	"GetCallerIdentity":         {answer: (*Cloud).getCallerIdentity},
	"AssumeRole":                {answer: (*Cloud).assumeRole, issues: true},
	"AssumeRoleWithWebIdentity": {answer: (*Cloud).assumeRoleWithWebIdentity, unsigned: true, issues: true},
	"GetRoleCredentials":        {answer: (*Cloud).getRoleCredentials, unsigned: true, issues: true},
	"CreateToken":               {answer: (*Cloud).createToken, unsigned: true, issues: true},
	"CreateOAuth2Token":         {answer: (*Cloud).createOAuth2Token, unsigned: true, issues: true},
	"ContainerCredentials":      {answer: (*Cloud).containerCredentials, unsigned: true, issues: true},
	"InstanceCredentials":       {answer: (*Cloud).instanceCredentials, unsigned: true, issues: true},
	"InstanceMetadata":          {answer: (*Cloud).instanceMetadata, unsigned: true, issues: true},
	"GetAuthorizationToken":     {answer: (*Cloud).getAuthorizationToken, issues: true},

	"CreateSession":           {answer: (*Cloud).createSession},
	"GetObject":               {answer: (*Cloud).getObject},
	"HeadObject":              {answer: (*Cloud).getObject},
	"PutObject":               {answer: (*Cloud).putObject},
	"CreateMultipartUpload":   {answer: (*Cloud).createUpload},
	"UploadPart":              {answer: (*Cloud).uploadPart},
	"CompleteMultipartUpload": {answer: (*Cloud).completeUpload},
	"AbortMultipartUpload":    {answer: (*Cloud).abortUpload},

	"ListBuckets":       {answer: func(_ *Cloud, x *exchange) { x.xml(200, "<ListAllMyBucketsResult/>") }},
	"DescribeInstances": {answer: func(_ *Cloud, x *exchange) { x.xml(200, "<DescribeInstancesResponse/>") }},
	"ListQueues":        {answer: func(_ *Cloud, x *exchange) { x.json(200, `{}`) }},
	"ListTables":        {answer: func(_ *Cloud, x *exchange) { x.json(200, `{"TableNames":[]}`) }},
}

// ServeHTTP answers a request to any of the services.
func (c *Cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	x, err := read(w, r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	if h := c.answer(x); h != nil {
		r.Body = io.NopCloser(bytes.NewReader(x.body))
		h.ServeHTTP(w, r)
	}
}

// answer replies to x, or returns the handler that is to.
func (c *Cloud) answer(x *exchange) http.Handler {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer func() { c.requests = append(c.requests, x.Request) }()
	x.w.Header().Set("Date", x.Time.Add(c.skew).UTC().Format(http.TimeFormat))
	if x.service == "s3" {
		x.w.Header().Set("Server", "AmazonS3")
	}

	switch act, refusal := actions[x.Action], c.refuse(x); {
	case refusal != nil:
		x.fail(*refusal)
	case c.handlers[x.Action] != nil:
		return c.handlers[x.Action]
	case act.answer != nil:
		act.answer(c, x)
	default:
		x.fail(fault(400, "InvalidAction", "the fake has no action "+x.Action))
	}
	return nil
}

func (c *Cloud) refuse(x *exchange) *Fault {
	switch act, queued := actions[x.Action], c.faults[x.Action]; {
	case len(queued) > 0:
		c.faults[x.Action] = queued[1:]
		return &queued[0]
	case act.issues && c.down:
		down := fault(503, "ServiceUnavailable", "The service is down.")
		return &down
	case act.unsigned:
		return nil
	case dialects[x.service].unknown.Code == "":
		unsigned := fault(403, "MissingAuthenticationToken", "The request is not signed for a service that the fake has.")
		return &unsigned
	}
	return c.authenticate(x)
}

var (
	credentialScope = regexp.MustCompile(`Credential=([^/]+)/[^/]+/[^/]*/([^/]+)/`)

	unsignedPaths = map[string]string{
		"/federation/credentials":        "GetRoleCredentials",
		"/token":                         "CreateToken",
		"/v1/token":                      "CreateOAuth2Token",
		ContainerPath:                    "ContainerCredentials",
		"/latest/api/token":              "InstanceMetadata",
		instanceRoles:                    "InstanceMetadata",
		instanceRoles + instanceRoleName: "InstanceCredentials",
	}
)

// read works out which service and action a request is for.
func read(w http.ResponseWriter, r *http.Request) (x *exchange, err error) {
	x = &exchange{w: w, r: r}
	body := io.Reader(r.Body)
	if strings.Contains(r.Header.Get("Content-Encoding"), "aws-chunked") {
		body = httputil.NewChunkedReader(body)
	}
	if x.body, err = io.ReadAll(body); err != nil {
		return nil, err
	}
	x.Time, x.Size = time.Now(), len(x.body)

	if scope := credentialScope.FindStringSubmatch(r.Header.Get("Authorization")); scope != nil {
		x.AccessKeyID, x.service = scope[1], scope[2]
	} else if x.Action = unsignedPaths[r.URL.Path]; x.Action == "" {
		x.service = "sts"
	}
	switch x.service {
	case "s3", "s3express":
		x.service, x.Action = "s3", s3Action(r)
	case "dynamodb", "ecr", "sqs":
		_, x.Action, _ = strings.Cut(r.Header.Get("X-Amz-Target"), ".")
	case "sts", "ec2":
		x.Form, err = url.ParseQuery(string(x.body))
		x.Action = x.Form.Get("Action")
	}
	return x, err
}
