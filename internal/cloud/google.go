package cloud

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"

	"tap-mysql/internal/store"
)

// googleBucket speaks the JSON API.
type googleBucket struct {
	endpoint string
	// objects is the path of the bucket's objects.
	objects string
	// tokens is nil for an emulator.
	tokens oauth2.TokenSource
	login  login
}

func openGoogle(root store.Root) (_ store.Client, err error) {
	g := &googleBucket{endpoint: "https://storage.googleapis.com", objects: "/storage/v1/b/" + root.Bucket + "/o"}
	if emulator := os.Getenv("STORAGE_EMULATOR_HOST"); emulator != "" {
		if !strings.Contains(emulator, "://") {
			emulator = "http://" + emulator
		}
		g.endpoint, err = parseEndpoint("STORAGE_EMULATOR_HOST", emulator)
		return g, err
	}
	// The request for a token does not end with the request that needs it, so it has a limit of its own.
	limited := context.WithValue(context.Background(), oauth2.HTTPClient, &http.Client{Timeout: 30 * time.Second})
	if g.tokens, err = google.DefaultTokenSource(limited, "https://www.googleapis.com/auth/devstorage.read_write"); err != nil {
		return nil, noCredentials(err)
	}
	return g, nil
}

func (*googleBucket) Advice() string {
	return "check that the bucket exists, and that the service account or GOOGLE_APPLICATION_CREDENTIALS may use it"
}

// Upload sends the body's digest too, so that the store refuses one that was damaged on the way.
func (g *googleBucket) Upload(ctx context.Context, key string, body *io.SectionReader) error {
	digest := md5.New()
	if _, err := io.Copy(digest, io.NewSectionReader(body, 0, body.Size())); err != nil {
		return err
	}
	request, err := g.request(ctx, http.MethodPost, "/upload"+g.objects, url.Values{"uploadType": {"media"}, "name": {key}})
	if err != nil {
		return err
	}
	request.Body, request.ContentLength = io.NopCloser(body), body.Size()
	request.Header.Set("Content-Type", "application/octet-stream")
	request.Header.Set("X-Goog-Hash", "md5="+base64.StdEncoding.EncodeToString(digest.Sum(nil)))
	response, err := send(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var stored googleObject
	if err := decode(response.Body, &stored); err != nil {
		return err
	} else if stored.Name != key {
		return errNoStore
	} else if stored.size() != body.Size() {
		return fmt.Errorf("the store kept %d bytes of %d", stored.size(), body.Size())
	}
	return nil
}

type googleObject struct {
	Name string      `json:"name"`
	Size json.Number `json:"size"`
}

func (o googleObject) size() int64 {
	size, _ := o.Size.Int64() // The size of an empty object may be left out.
	return size
}

func (g *googleBucket) Download(ctx context.Context, key string) (io.ReadCloser, error) {
	response, err := g.ask(ctx, http.MethodGet, g.objects+"/"+url.PathEscape(key), url.Values{"alt": {"media"}})
	if err != nil {
		return nil, err
	} else if response.Header.Get("X-Goog-Generation") == "" {
		_ = response.Body.Close()
		return nil, errNoStore
	}
	return response.Body, nil
}

type googleListing struct {
	Kind          string         `json:"kind"`
	Items         []googleObject `json:"items"`
	NextPageToken string         `json:"nextPageToken"`
}

func (g *googleBucket) List(ctx context.Context, prefix, marker string) (page []store.Object, next string, err error) {
	query := url.Values{"prefix": {prefix}, "maxResults": {"1000"}}
	if marker != "" {
		query.Set("pageToken", marker)
	}
	response, err := g.ask(ctx, http.MethodGet, g.objects, query)
	if err != nil {
		return nil, "", err
	}
	defer response.Body.Close()
	var listing googleListing
	if err = decode(response.Body, &listing); err == nil && listing.Kind != "storage#objects" {
		err = errNoStore
	}
	for _, object := range listing.Items {
		page = append(page, store.Object{Name: object.Name, Size: object.size()})
	}
	return page, listing.NextPageToken, err
}

func (g *googleBucket) Delete(ctx context.Context, key string) error {
	response, err := g.ask(ctx, http.MethodDelete, g.objects+"/"+url.PathEscape(key), nil)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func (g *googleBucket) request(ctx context.Context, method, path string, query url.Values) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, method, g.endpoint+path, nil)
	if err != nil {
		return nil, err
	}
	request.URL.RawQuery = strings.ReplaceAll(query.Encode(), "+", "%20")
	if g.tokens != nil {
		token, err := g.tokens.Token()
		if err := g.login.note(err); err != nil {
			return nil, err
		}
		token.SetAuthHeader(request)
	}
	return request, nil
}

// ask makes a request that has no body.
func (g *googleBucket) ask(ctx context.Context, method, path string, query url.Values) (*http.Response, error) {
	request, err := g.request(ctx, method, path, query)
	if err != nil {
		return nil, err
	}
	return send(request)
}

// send gives only an answer that is a success.
func send(request *http.Request) (*http.Response, error) {
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, unanswered(err)
	} else if response.StatusCode/100 == 2 {
		return response, nil
	}
	defer response.Body.Close()
	var explanation struct {
		Error struct {
			Errors []struct {
				Reason string `json:"reason"`
			} `json:"errors"`
		} `json:"error"`
	}
	// The status serves without the text.
	text, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10))
	_ = json.Unmarshal(text, &explanation)
	answer := &refusal{status: response.StatusCode}
	answer.isOfAbsentObject = answer.status == http.StatusNotFound && !bytes.Contains(text, []byte("bucket does not exist"))
	if causes := explanation.Error.Errors; len(causes) > 0 {
		answer.code = causes[0].Reason
	}
	return nil, answer
}

// decode tells an answer that was cut from one that is no JSON.
func decode[T googleObject | googleListing](body io.Reader, into *T) error {
	text, err := io.ReadAll(body)
	if err == nil && json.Unmarshal(text, into) != nil {
		return errNoStore
	}
	return err
}
