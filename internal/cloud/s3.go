package cloud

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"gocloud.dev/blob/s3blob"

	"tap-mysql/internal/store"
)

func openS3(root store.Root) (store.Client, error) {
	settings, err := config.LoadDefaultConfig(context.Background(), config.WithLogger(logging.Nop{}), config.WithDefaultRegion("us-east-1"))
	if err != nil {
		return nil, fmt.Errorf("the AWS settings cannot be read (%s); check AWS_PROFILE and the files in ~/.aws", strings.Join(strings.Fields(err.Error()), " "))
	}
	credentials := &awsLogin{source: settings.Credentials}
	client := s3.NewFromConfig(settings, func(o *s3.Options) {
		o.Retryer, o.Credentials = aws.NopRetryer{}, credentials
		o.APIOptions = append(o.APIOptions, func(stack *middleware.Stack) error {
			return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("CheckSuccess", checkSuccessOfS3), middleware.After)
		})
		if endpoint := cmp.Or(root.Endpoint, aws.ToString(o.BaseEndpoint)); endpoint != "" {
			endpoint, err = parseEndpointOfS3(endpoint, root.Bucket)
			o.BaseEndpoint, o.UsePathStyle = &endpoint, true
			// Some other stores refuse Amazon's trailing checksums, or keep them as part of the object.
			if os.Getenv("AWS_REQUEST_CHECKSUM_CALCULATION") == "" {
				o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
			}
		}
	})
	if err != nil {
		return nil, err
	}
	bucket, err := s3blob.OpenBucket(context.Background(), client, root.Bucket, &s3blob.Options{RequestChecksumCalculation: client.Options().RequestChecksumCalculation})
	return &blobBucket{
		bucket: bucket,
		putWhole: func(ctx context.Context, key string, body *io.SectionReader) error {
			_, err := client.PutObject(ctx, &s3.PutObjectInput{Bucket: &root.Bucket, Key: &key, Body: body, ContentType: new(contentType)})
			return err
		},
		answer: func(err error) error { return credentials.renewIfExpired(answerOfS3(err, settings.Region)) },
		advice: "check that the bucket exists, the endpoint and AWS_REGION, and that the role, AWS_PROFILE or AWS_ACCESS_KEY_ID may use it",
	}, err
}

// parseEndpointOfS3 refuses the bucket's own URL, which some consoles show. The store would take the name a second time, as a folder.
func parseEndpointOfS3(text, bucket string) (string, error) {
	const setting = "batch_config.storage.endpoint, AWS_ENDPOINT_URL or the profile's endpoint_url"
	endpoint, err := parseEndpoint(setting, text)
	if parsed, _ := url.Parse(endpoint); err == nil && (parsed.Path == "/"+bucket || strings.HasPrefix(parsed.Host, bucket+".s3.")) {
		return "", fmt.Errorf("%s has the bucket's name in it; take that out", setting)
	}
	return endpoint, err
}

// checkSuccessOfS3 looks for the store's receipt. The SDK takes any 200 for a success, and the layers above it then count a file as
// stored, end a listing early, or follow a nil pointer.
func checkSuccessOfS3(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (middleware.InitializeOutput, middleware.Metadata, error) {
	out, metadata, err := next.HandleInitialize(ctx, in)
	if err != nil {
		return out, metadata, err
	}
	// Web servers make up weak tags.
	isTag := func(tag *string) bool { return aws.ToString(tag) != "" && !strings.HasPrefix(*tag, "W/") }
	isOfStore := true
	switch result := out.Result.(type) {
	case *s3.PutObjectOutput:
		isOfStore = isTag(result.ETag) && !isWebPage(metadata)
	case *s3.CreateMultipartUploadOutput:
		isOfStore = result.UploadId != nil
	case *s3.CompleteMultipartUploadOutput:
		isOfStore = result.ETag != nil || result.Key != nil
	case *s3.GetObjectOutput:
		if isOfStore = result.ETag != nil && !isWebPage(metadata); !isOfStore {
			_ = result.Body.Close()
		}
	case *s3.ListObjectsV2Output:
		isOfStore = result.IsTruncated != nil || result.Name != nil
		if aws.ToBool(result.IsTruncated) && aws.ToString(result.NextContinuationToken) == "" {
			err = &lastingError{"the store gave a part of a listing, and no way to get the rest; it must support ListObjectsV2"}
		}
		for i := range result.Contents {
			result.Contents[i].LastModified = new(time.Time)
		}
	}
	if !isOfStore {
		err = errNoStore
	}
	return out, metadata, err
}

// isWebPage needs a body, since some stores call an empty answer HTML.
func isWebPage(metadata middleware.Metadata) bool {
	response, is := awsmiddleware.GetRawResponse(metadata).(*smithyhttp.Response)
	return is && response.ContentLength != 0 && strings.HasPrefix(response.Header.Get("Content-Type"), "text/html")
}

func answerOfS3(err error, region string) error {
	response, is := errors.AsType[*awshttp.ResponseError](err)
	if !is || response.HTTPStatusCode() == 0 {
		return nil
	}
	answer := &refusal{status: response.HTTPStatusCode()}
	if named, is := errors.AsType[smithy.APIError](err); is {
		answer.code = named.ErrorCode()
	}
	// The answer to HEAD has no body, and so no code.
	isHead := response.Response.Request != nil && response.Response.Request.Method == http.MethodHead
	answer.isOfAbsentObject = answer.status == http.StatusNotFound && (answer.code == "NoSuchKey" || isHead)
	if actual := response.Response.Header.Get("X-Amz-Bucket-Region"); actual != "" && actual != region {
		return fmt.Errorf("%w, and that the bucket's region is %q", answer, actual)
	}
	return answer
}

type awsLogin struct {
	source    aws.CredentialsProvider
	login     login
	canExpire atomic.Bool
}

// renewIfExpired is for credentials that the store holds to have expired before this machine does.
func (l *awsLogin) renewIfExpired(answer error) error {
	refused, isRefused := errors.AsType[*refusal](answer)
	cache, isCached := l.source.(*aws.CredentialsCache)
	if !isRefused || refused.code != "ExpiredToken" || !isCached || !l.canExpire.Load() {
		return answer
	}
	cache.Invalidate()
	return errors.New(answer.Error()) // It is no longer a refusal, and so is tried again.
}

func (l *awsLogin) Retrieve(ctx context.Context) (aws.Credentials, error) {
	credentials, err := l.source.Retrieve(ctx)
	if errors.As(err, new(*processcreds.ProviderError)) {
		err = errors.New("the profile's credential_process gave none") // That error may quote what the process printed.
	}
	if credentials.CanExpire {
		l.canExpire.Store(true)
	}
	return credentials, l.login.note(err)
}
