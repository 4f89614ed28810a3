"""Publish images and follow their provenance, through Kafka or over HTTP."""

from phylostream.client.base import Client, UnreachableError
from phylostream.client.broker import Broker
from phylostream.client.filters import Filter
from phylostream.client.http import HttpClient
from phylostream.client.kafka import KafkaClient

__all__ = ["Broker", "Client", "Filter", "HttpClient", "KafkaClient", "UnreachableError"]
