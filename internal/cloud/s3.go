package cloud

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/smithy-go/logging"

	"tap-mysql/internal/store"
)

type s3 struct {
	bucket, endpoint string
	settings         aws.Config
	signer           *v4.Signer
	// region changes if the store says that the bucket is in another.
	region atomic.Pointer[string]
}

func openS3(root store.Root) (provider, error) {
	settings, err := config.LoadDefaultConfig(context.Background(),
		config.WithLogger(logging.Nop{}), config.WithDefaultRegion("us-east-1"), config.WithHTTPClient(awshttp.NewBuildableClient()))
	if err != nil {
		return nil, fmt.Errorf("the AWS settings cannot be read (%s); check AWS_PROFILE and the files in ~/.aws", strings.Join(strings.Fields(err.Error()), " "))
	}
	s := &s3{bucket: root.Bucket, settings: settings, signer: v4.NewSigner(func(o *v4.SignerOptions) { o.DisableURIPathEscaping = true })}
	s.region.Store(&settings.Region)
	if endpoint := cmp.Or(root.Endpoint, os.Getenv("AWS_ENDPOINT_URL_S3"), aws.ToString(settings.BaseEndpoint)); endpoint != "" {
		s.endpoint, err = parseEndpoint("batch_config.storage.endpoint, or AWS_ENDPOINT_URL,", endpoint)
	}
	return s, err
}

func (s *s3) address(region string) string {
	host := "s3." + region + ".amazonaws.com"
	if strings.HasPrefix(region, "cn-") {
		host += ".cn"
	}
	switch {
	case s.endpoint != "":
		return s.endpoint + "/" + s.bucket
	case strings.ContainsAny(s.bucket, "._") || s.bucket != strings.ToLower(s.bucket):
		return "https://" + host + "/" + s.bucket // The certificate covers only a plain name before the host's.
	}
	return "https://" + s.bucket + "." + host
}

func (s *s3) send(ctx context.Context, c call) (*http.Response, error) {
	region := *s.region.Load()
	response, err := s.sendTo(ctx, region, c)
	if err != nil || response.StatusCode/100 == 2 {
		return response, err
	}
	if actual := response.Header.Get("X-Amz-Bucket-Region"); actual != region && regexp.MustCompile(`^[a-z0-9-]+$`).MatchString(actual) {
		_ = response.Body.Close()
		s.region.Store(&actual)
		return s.sendTo(ctx, actual, c)
	}
	return response, nil
}

func (s *s3) sendTo(ctx context.Context, region string, c call) (*http.Response, error) {
	credentials, err := s.settings.Credentials.Retrieve(ctx)
	if errors.As(err, new(*processcreds.ProviderError)) {
		err = errors.New("the profile's credential_process gave none") // That error may quote what the process printed.
	}
	if err != nil {
		return nil, &loginError{err}
	}
	address, query := s.address(region)+"/", url.Values{}
	if c.action != listObjects {
		address += escapeKey(c.key)
	} else if query = (url.Values{"list-type": {"2"}, "prefix": {c.key}}); c.marker != "" {
		query.Set("continuation-token", c.marker)
	}
	request, err := c.request(ctx, address, query)
	if err != nil {
		return nil, err
	}
	digest, err := c.digest(sha256.New())
	if err != nil {
		return nil, err
	}
	request.Header.Set("X-Amz-Content-Sha256", hex.EncodeToString(digest))
	if err := s.signer.SignHTTP(ctx, credentials, request, hex.EncodeToString(digest), "s3", region, time.Now()); err != nil {
		return nil, err
	}
	return s.settings.HTTPClient.Do(request)
}

func (*s3) readListing(page io.Reader) (objects []store.Object, marker string, err error) {
	var listing struct {
		XMLName  xml.Name `xml:"ListBucketResult"`
		Contents []struct {
			Key  string
			Size int64
		}
		IsTruncated           bool
		NextContinuationToken string
	}
	if err := xml.NewDecoder(page).Decode(&listing); err != nil {
		return nil, "", err
	}
	for _, object := range listing.Contents {
		objects = append(objects, store.Object{Name: object.Key, Size: object.Size})
	}
	if !listing.IsTruncated {
		return objects, "", nil
	} else if listing.NextContinuationToken == "" {
		return nil, "", &refusal{status: http.StatusNotImplemented, code: "ListObjectsV2"}
	}
	return objects, listing.NextContinuationToken, nil
}

func (*s3) advice() string {
	return "check that the bucket exists, the endpoint and AWS_REGION, and that the role, AWS_PROFILE or AWS_ACCESS_KEY_ID may use it"
}
