package cloud

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"
	"gocloud.dev/blob/s3blob"

	"tap-mysql/internal/store"
)

func openS3(root store.Root) (store.Client, error) {
	settings, err := config.LoadDefaultConfig(context.Background(), config.WithLogger(logging.Nop{}), config.WithDefaultRegion("us-east-1"))
	if err != nil {
		return nil, fmt.Errorf("the AWS settings cannot be read (%s); check AWS_PROFILE and the files in ~/.aws", strings.Join(strings.Fields(err.Error()), " "))
	}
	client := s3.NewFromConfig(settings, func(o *s3.Options) {
		o.Retryer, o.Credentials = aws.NopRetryer{}, awsLogin{o.Credentials}
		if endpoint := cmp.Or(root.Endpoint, aws.ToString(o.BaseEndpoint)); endpoint != "" {
			endpoint, err = parseEndpoint("batch_config.storage.endpoint, or AWS_ENDPOINT_URL,", endpoint)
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
		answer: func(err error) error { return answerOfS3(err, settings.Region) },
		advice: "check that the bucket exists, the endpoint and AWS_REGION, and that the role, AWS_PROFILE or AWS_ACCESS_KEY_ID may use it",
	}, err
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
	if actual := response.Response.Header.Get("X-Amz-Bucket-Region"); actual != "" && actual != region {
		return fmt.Errorf("%w, and that the bucket's region is %q", answer, actual)
	}
	return answer
}

// awsLogin tells a lack of credentials from a failure that may pass.
type awsLogin struct{ source aws.CredentialsProvider }

func (l awsLogin) Retrieve(ctx context.Context) (aws.Credentials, error) {
	credentials, err := l.source.Retrieve(ctx)
	if errors.As(err, new(*processcreds.ProviderError)) {
		err = errors.New("the profile's credential_process gave none") // That error may quote what the process printed.
	}
	if err != nil {
		return credentials, noCredentials(err)
	}
	return credentials, nil
}
