// Package cloud is the store.Client of S3, Google Cloud Storage and Azure.
//
// It makes the four requests that it needs by itself, and takes only credentials and S3's signature from the providers'
// libraries. Their storage clients would double the program's size and the memory of every run, also of one that writes no file.
package cloud

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"tap-mysql/internal/store"
)

// Open finds the source of a bucket's credentials.
func Open(root store.Root) (store.Client, error) {
	open := map[string]func(store.Root) (provider, error){"s3": openS3, "gs": openGoogle, "az": openAzure}[root.Scheme]
	p, err := open(root)
	return client{p}, err
}

// action is one of the requests that a bucket makes.
type action int

const (
	putObject action = iota
	getObject
	deleteObject
	listObjects
)

// call is a request, in no provider's terms.
type call struct {
	action action
	// key is an object's, or the prefix of a listing, which goes on from marker.
	key, marker string
	body        *io.SectionReader
}

// provider speaks to one kind of store.
type provider interface {
	// send makes the request once.
	send(ctx context.Context, c call) (*http.Response, error)
	// readListing gives a page's objects under their keys, and the marker of the next page.
	readListing(page io.Reader) (objects []store.Object, marker string, err error)
	// advice says what to check after a failure.
	advice() string
}

type client struct{ provider provider }

func (c client) Advice() string { return c.provider.advice() }

// send gives only an answer that is a success.
func (c client) send(ctx context.Context, request call) (*http.Response, error) {
	response, err := c.provider.send(ctx, request)
	// The URL may hold a token.
	if failure, hasURL := errors.AsType[*url.Error](err); hasURL {
		err = failure.Err
	}
	if lookup, isLookup := errors.AsType[*net.DNSError](err); isLookup && lookup.IsNotFound {
		return nil, fmt.Errorf("%w: %w", store.ErrRefused, err)
	} else if err != nil || response.StatusCode/100 == 2 {
		return response, err
	}
	defer response.Body.Close()
	return nil, refusalOf(response)
}

// do is for a request whose status says all.
func (c client) do(ctx context.Context, request call) error {
	response, err := c.send(ctx, request)
	if err != nil {
		return err
	}
	_, _ = io.Copy(io.Discard, response.Body) // The connection can then be used again.
	return response.Body.Close()
}

func (c client) Upload(ctx context.Context, key string, body *io.SectionReader) error {
	return c.do(ctx, call{action: putObject, key: key, body: body})
}

func (c client) Delete(ctx context.Context, key string) error {
	return c.do(ctx, call{action: deleteObject, key: key})
}

func (c client) Download(ctx context.Context, key string) (io.ReadCloser, int64, error) {
	response, err := c.send(ctx, call{action: getObject, key: key})
	if err != nil {
		return nil, 0, err
	}
	return response.Body, max(response.ContentLength, 0), nil
}

func (c client) List(ctx context.Context, prefix, marker string) (page []store.Object, next string, err error) {
	response, err := c.send(ctx, call{action: listObjects, key: prefix, marker: marker})
	if err != nil {
		return nil, "", err
	}
	defer response.Body.Close()
	return c.provider.readListing(response.Body)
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
	mayPass := r.status >= 500 && r.status != http.StatusNotImplemented || r.status == http.StatusTooManyRequests ||
		r.status == http.StatusRequestTimeout || r.code == "RequestTimeout" || r.code == "IncompleteBody"
	return target == fs.ErrNotExist && r.status == http.StatusNotFound || target == store.ErrRefused && !mayPass
}

func refusalOf(response *http.Response) *refusal {
	text, _ := io.ReadAll(io.LimitReader(response.Body, 4<<10)) // The status serves without it.
	r := &refusal{status: response.StatusCode}
	if found := regexp.MustCompile(`(?:<Code>|"reason": ?")([\w.]{1,60})`).FindSubmatch(text); found != nil {
		r.code = string(found[1])
	}
	return r
}

// loginError says that there are no credentials.
type loginError struct{ cause error }

func (e *loginError) Error() string { return fmt.Sprintf("there are no credentials (%v)", e.cause) }

func (*loginError) Is(target error) bool { return target == store.ErrRefused }

// request gives the call's HTTP request, with the usual method for its action.
func (c call) request(ctx context.Context, address string, query url.Values) (*http.Request, error) {
	method := map[action]string{putObject: http.MethodPut, deleteObject: http.MethodDelete}[c.action]
	if len(query) > 0 {
		address += "?" + strings.ReplaceAll(query.Encode(), "+", "%20")
	}
	request, err := http.NewRequestWithContext(ctx, cmp.Or(method, http.MethodGet), address, nil)
	if err == nil && c.body != nil && c.body.Size() > 0 {
		request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(io.NewSectionReader(c.body, 0, c.body.Size())), nil }
		request.ContentLength = c.body.Size()
		request.Body, err = request.GetBody()
	}
	return request, err
}

// digest is sent with the body, so that the store refuses one that was damaged on the way.
func (c call) digest(h hash.Hash) (_ []byte, err error) {
	if c.body != nil {
		_, err = io.Copy(h, io.NewSectionReader(c.body, 0, c.body.Size()))
	}
	return h.Sum(nil), err
}

// escapeKey escapes all but slashes and the characters that every provider signs as they are.
func escapeKey(key string) string {
	return strings.NewReplacer("+", "%20", "%2F", "/").Replace(url.QueryEscape(key))
}

// parseEndpoint checks a store's URL, and gives it with no slash at its end.
func parseEndpoint(setting, text string) (string, error) {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Host == "" || parsed.User != nil || parsed.RawQuery != "" {
		return "", fmt.Errorf("%s is not the URL of a store; write it as https://HOST:PORT", setting)
	}
	return strings.TrimRight(text, "/"), nil
}
