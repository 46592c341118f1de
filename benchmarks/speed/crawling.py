"""How the crawl's time grows."""

from benchmarks.speed.network import Shape, serving
from benchmarks.speed.rig import hub_for, report


def many_people() -> None:
    """one server with 500 people, then with 5,000"""
    seconds = []
    for people in (500, 5000):
        with serving(Shape(servers=1, people=people)) as network, hub_for(network) as rig:
            crawled = rig.crawl()
            print(f"  {crawled.summary}")
            seconds.append(crawled.seconds)
    report("first crawl", *seconds, "s")


def slow_hosts(servers: int = 100) -> None:
    """prompt servers, then the same with 200 ms on each reply and one in twenty hanging"""
    seconds = []
    with serving(Shape(servers)) as network:
        for slow in (False, True):
            with hub_for(network) as rig:
                if slow:
                    network.slow_down(0.2, network.shape.names[::20])
                crawled = rig.crawl()
                print(f"  {crawled.summary}")
                seconds.append(crawled.seconds)
    report("first crawl", *seconds, "s")
