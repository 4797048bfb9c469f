// Package cloud is the store.Client of S3, Azure and Google Cloud Storage.
//
// The first two go through gocloud.dev/blob. Google's own client brings gRPC, and would add 25 MB to the memory of every run,
// also of one that writes no file. So its four requests are made here.
package cloud

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	"tap-mysql/internal/store"
)

// Open finds the source of a bucket's credentials.
func Open(root store.Root) (store.Client, error) {
	return map[string]func(store.Root) (store.Client, error){"s3": openS3, "gs": openGoogle, "az": openAzure}[root.Scheme](root)
}

// refusal is an answer other than success.
type refusal struct {
	status int
	// code is the provider's word for the cause. The rest of its answer may quote the request's signature.
	code string
	// isOfAbsentObject is not set for a missing bucket, nor for the 404 of a gateway that has lost its store.
	isOfAbsentObject bool
}

func (r *refusal) Error() string {
	return strings.TrimSpace(fmt.Sprintf("the store answered %d %s", r.status, cmp.Or(r.code, http.StatusText(r.status))))
}

func (r *refusal) Is(target error) bool {
	// An answer that began as a success was cut short.
	mayPass := r.status < http.StatusMultipleChoices || r.status >= 500 && r.status != http.StatusNotImplemented ||
		r.status == http.StatusTooManyRequests || r.status == http.StatusRequestTimeout ||
		r.code == "RequestTimeout" || r.code == "IncompleteBody" || r.code == "BadDigest" || r.code == "NoSuchUpload" || r.code == "OperationAborted"
	return target == fs.ErrNotExist && r.isOfAbsentObject || target == store.ErrRefused && !mayPass
}

// lastingError is a failure that no further attempt would mend.
type lastingError struct{ text string }

func (e *lastingError) Error() string { return e.text }

func (*lastingError) Is(target error) bool { return target == store.ErrRefused }

// errNoStore is for a success that lacks what every store's has. A console or a login page says 200 to anything.
var errNoStore = &lastingError{"the endpoint answered, but not as an object store does"}

func noCredentials(cause error) error {
	return &lastingError{fmt.Sprintf("there are no credentials (%v)", cause)}
}

// login tells a lack of credentials from a failure to renew them, which may pass.
type login struct{ hasWorked atomic.Bool }

// note takes the outcome of each request for credentials.
func (l *login) note(err error) error {
	if err == nil {
		l.hasWorked.Store(true)
		return nil
	} else if l.hasWorked.Load() {
		return &renewalError{err.Error()}
	}
	return noCredentials(err)
}

// renewalError hides its cause, whose status is not the store's.
type renewalError struct{ cause string }

func (e *renewalError) Error() string {
	return "the credentials could not be renewed (" + e.cause + ")"
}

// unanswered explains a request that got no answer. It leaves out the URL, which may hold a token.
func unanswered(err error) error {
	if lasting, is := errors.AsType[*lastingError](err); is {
		return lasting
	} else if renewal, is := errors.AsType[*renewalError](err); is {
		return renewal
	}
	if failure, hasURL := errors.AsType[*url.Error](err); hasURL {
		err = failure.Err
	}
	if lookup, isLookup := errors.AsType[*net.DNSError](err); isLookup && lookup.IsNotFound {
		return &lastingError{lookup.Error()}
	} else if errors.As(err, new(*tls.CertificateVerificationError)) {
		return &lastingError{err.Error() + "; for a private authority, put its certificate into the file that SSL_CERT_FILE names, or for S3 AWS_CA_BUNDLE"}
	} else if errors.Is(err, http.ErrSchemeMismatch) {
		return &lastingError{"the endpoint has no TLS; write it with http://"}
	}
	return err
}

// parseEndpoint checks a store's URL, and gives it with no slash at its end.
func parseEndpoint(setting, text string) (string, error) {
	text = strings.TrimSpace(text)
	parsed, err := url.Parse(text)
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Host == "" || parsed.User != nil || parsed.RawQuery != "" {
		return "", fmt.Errorf("%s is not the URL of a store; write it as https://HOST:PORT", setting)
	}
	return strings.TrimRight(text, "/"), nil
}
