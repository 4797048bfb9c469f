// Package cloud is the store.Client of S3, Azure and Google Cloud Storage.
//
// The first two go through gocloud.dev/blob. Google's own client brings gRPC, and would add 25 MB to the memory of every run,
// also of one that writes no file. So its four requests are made here.
package cloud

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"strings"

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
}

func (r *refusal) Error() string {
	return strings.TrimSpace(fmt.Sprintf("the store answered %d %s", r.status, cmp.Or(r.code, http.StatusText(r.status))))
}

func (r *refusal) Is(target error) bool {
	// An answer that began as a success was cut short.
	mayPass := r.status < http.StatusMultipleChoices || r.status >= 500 && r.status != http.StatusNotImplemented ||
		r.status == http.StatusTooManyRequests || r.status == http.StatusRequestTimeout ||
		r.code == "RequestTimeout" || r.code == "IncompleteBody" || r.code == "BadDigest" || r.code == "NoSuchUpload"
	return target == fs.ErrNotExist && r.status == http.StatusNotFound && !mayPass || target == store.ErrRefused && !mayPass
}

// lastingError is a failure that no further attempt would mend.
type lastingError struct{ text string }

func (e *lastingError) Error() string { return e.text }

func (*lastingError) Is(target error) bool { return target == store.ErrRefused }

func noCredentials(cause error) error {
	return &lastingError{fmt.Sprintf("there are no credentials (%v)", cause)}
}

// unanswered explains a request that got no answer. It leaves out the URL, which may hold a token.
func unanswered(err error) error {
	if lasting, is := errors.AsType[*lastingError](err); is {
		return lasting
	}
	if failure, hasURL := errors.AsType[*url.Error](err); hasURL {
		err = failure.Err
	}
	if lookup, isLookup := errors.AsType[*net.DNSError](err); isLookup && lookup.IsNotFound {
		return &lastingError{lookup.Error()}
	}
	return err
}

// parseEndpoint checks a store's URL, and gives it with no slash at its end.
func parseEndpoint(setting, text string) (string, error) {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Host == "" || parsed.User != nil || parsed.RawQuery != "" {
		return "", fmt.Errorf("%s is not the URL of a store; write it as https://HOST:PORT", setting)
	}
	return strings.TrimRight(text, "/"), nil
}
