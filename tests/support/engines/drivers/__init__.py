"""Stand-ins for hosted engines, on loopback, which the vendors' own drivers connect to."""

from tests.support.engines.drivers.bigquery import BigQueryService
from tests.support.engines.drivers.redshift import RedshiftService
from tests.support.engines.drivers.snowflake import SnowflakeService

SERVICES = {
    service.name: service for service in (BigQueryService, SnowflakeService, RedshiftService)
}
