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

// googleStorage speaks the JSON API.
type googleStorage struct {
	bucket, endpoint string
	// tokens is nil for an emulator.
	tokens oauth2.TokenSource
}

func openGoogle(root store.Root) (_ provider, err error) {
	g := &googleStorage{bucket: root.Bucket, endpoint: "https://storage.googleapis.com"}
	if emulator := os.Getenv("STORAGE_EMULATOR_HOST"); emulator != "" {
		if !strings.Contains(emulator, "://") {
			emulator = "http://" + emulator
		}
		g.endpoint, err = parseEndpoint("STORAGE_EMULATOR_HOST", emulator)
		return g, err
	}
	if g.tokens, err = google.DefaultTokenSource(context.Background(), "https://www.googleapis.com/auth/devstorage.read_write"); err != nil {
		return nil, &loginError{err}
	}
	return g, nil
}

func (g *googleStorage) send(ctx context.Context, c call) (*http.Response, error) {
	objects := "/storage/v1/b/" + g.bucket + "/o"
	address, query := objects+"/"+strings.ReplaceAll(escapeKey(c.key), "/", "%2F"), url.Values{}
	switch c.action {
	case putObject:
		address, query = "/upload"+objects, url.Values{"uploadType": {"media"}, "name": {c.key}}
	case getObject:
		query.Set("alt", "media")
	case listObjects:
		address, query = objects, url.Values{"prefix": {c.key}}
	}
	if c.marker != "" {
		query.Set("pageToken", c.marker)
	}
	request, err := c.request(ctx, g.endpoint+address, query)
	if err != nil {
		return nil, err
	}
	if c.body != nil {
		digest, err := c.digest(md5.New())
		if err != nil {
			return nil, err
		}
		request.Method = http.MethodPost
		request.Header.Set("Content-Type", "application/octet-stream")
		request.Header.Set("X-Goog-Hash", "md5="+base64.StdEncoding.EncodeToString(digest))
	}
	if g.tokens != nil {
		token, err := g.tokens.Token()
		if err != nil {
			return nil, &loginError{err}
		}
		token.SetAuthHeader(request)
	}
	return http.DefaultClient.Do(request)
}

func (*googleStorage) readListing(page io.Reader) (objects []store.Object, marker string, err error) {
	var listing struct {
		Items []struct {
			Name string      `json:"name"`
			Size json.Number `json:"size"`
		} `json:"items"`
		NextPageToken string `json:"nextPageToken"`
	}
	err = json.NewDecoder(page).Decode(&listing)
	for _, object := range listing.Items {
		size, _ := object.Size.Int64() // The size of an empty object may be left out.
		objects = append(objects, store.Object{Name: object.Name, Size: size})
	}
	return objects, listing.NextPageToken, err
}

func (*googleStorage) advice() string {
	return "check that the bucket exists, and that the service account or GOOGLE_APPLICATION_CREDENTIALS may use it"
}
