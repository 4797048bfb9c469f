package cloud

import (
	"context"
	"crypto/md5"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"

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
	if g.tokens, err = google.DefaultTokenSource(context.Background(), "https://www.googleapis.com/auth/devstorage.read_write"); err != nil {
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
	return finish(send(request))
}

func (g *googleBucket) Download(ctx context.Context, key string) (io.ReadCloser, int64, error) {
	response, err := g.ask(ctx, http.MethodGet, g.objects+"/"+url.PathEscape(key), url.Values{"alt": {"media"}})
	if err != nil {
		return nil, 0, err
	}
	return response.Body, max(response.ContentLength, 0), nil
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
	var listing struct {
		Items []struct {
			Name string      `json:"name"`
			Size json.Number `json:"size"`
		} `json:"items"`
		NextPageToken string `json:"nextPageToken"`
	}
	err = json.NewDecoder(response.Body).Decode(&listing)
	for _, object := range listing.Items {
		size, _ := object.Size.Int64() // The size of an empty object may be left out.
		page = append(page, store.Object{Name: object.Name, Size: size})
	}
	return page, listing.NextPageToken, err
}

func (g *googleBucket) Delete(ctx context.Context, key string) error {
	return finish(g.ask(ctx, http.MethodDelete, g.objects+"/"+url.PathEscape(key), nil))
}

func (g *googleBucket) request(ctx context.Context, method, path string, query url.Values) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, method, g.endpoint+path, nil)
	if err != nil {
		return nil, err
	}
	request.URL.RawQuery = strings.ReplaceAll(query.Encode(), "+", "%20")
	if g.tokens != nil {
		token, err := g.tokens.Token()
		if err != nil {
			return nil, noCredentials(err)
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
	_ = json.NewDecoder(response.Body).Decode(&explanation) // The status serves without it.
	answer := &refusal{status: response.StatusCode}
	if causes := explanation.Error.Errors; len(causes) > 0 {
		answer.code = causes[0].Reason
	}
	return nil, answer
}

// finish is for a request whose status says all.
func finish(response *http.Response, err error) error {
	if err != nil {
		return err
	}
	_, _ = io.Copy(io.Discard, response.Body) // The connection can then be used again.
	return response.Body.Close()
}
